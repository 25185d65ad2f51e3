"""Small programs of bare Vulkan calls, to be recorded: python programs.py NAME."""

import ctypes
import os
import resource
import signal
import subprocess
import sys
import threading
import time

from syncproof.vulkan.api import NULL, WHOLE_SIZE, Functions, array, chain, ffi, lib, listed, new, output
from syncproof.vulkan.instance import Instance, Lavapipe
from syncproof.vulkan.shaders import compile_glsl

DANGLING = 0x10000


class Odd:
    """Lavapipe, but it gives every sampler one handle, is slow to return from a signal, and fails submissions."""

    def __init__(self, meanwhile=lambda: None):
        real = Lavapipe().entry

        def create_sampler(device, info, allocator, made):
            made[0] = ffi.cast("VkSampler", 77)
            return lib.VK_SUCCESS

        def submit(*arguments):
            meanwhile()
            return lib.VK_ERROR_OUT_OF_DEVICE_MEMORY

        def signal_semaphore(device, info):
            result = ffi.cast("PFN_vkSignalSemaphore", self.in_device(device, b"vkSignalSemaphore"))(device, info)
            time.sleep(0.001)
            return result

        def find(source):
            def lookup(owner, name):
                if ffi.string(name) == b"vkGetDeviceProcAddr":
                    self.in_device = self.in_device or ffi.cast("PFN_vkGetDeviceProcAddr", source()(owner, name))
                return ffi.cast("PFN_vkVoidFunction", self.own.get(ffi.string(name).decode()) or source()(owner, name))

            return lookup

        own = {
            "vkCreateSampler": create_sampler,
            "vkDestroySampler": lambda *_: None,
            "vkQueueSubmit": submit,
            "vkSignalSemaphore": signal_semaphore,
            "vkGetDeviceProcAddr": find(lambda: self.in_device),
        }
        self.in_device, self.own = None, {name: ffi.callback(f"PFN_{name}", each) for name, each in own.items()}
        self.entry = ffi.callback("PFN_vkGetInstanceProcAddr", find(lambda: real))


class Program:
    def __init__(self, instance=None):
        self.instance = instance = instance or Instance(Lavapipe(), validate=False)
        (physical,) = listed("VkPhysicalDevice", instance.vk.vkEnumeratePhysicalDevices, instance.handle)
        listed("VkQueueFamilyProperties", instance.vk.vkGetPhysicalDeviceQueueFamilyProperties, physical)
        info = new("VkDeviceCreateInfo", pQueueCreateInfos=[new("VkDeviceQueueCreateInfo", pQueuePriorities=[1.0])])
        info = chain(info, new("VkPhysicalDeviceVulkan12Features", timelineSemaphore=True))
        self.device = output("VkDevice", instance.vk.vkCreateDevice, physical, info, NULL)
        self.vk = Functions(instance.vk.vkGetDeviceProcAddr, self.device)
        self.queue = output("VkQueue", self.vk.vkGetDeviceQueue, self.device, 0, 0)

    def make(self, kind, *links, **fields):
        info = chain(new(f"Vk{kind}CreateInfo", **fields), *links)
        return output(f"Vk{kind}", getattr(self.vk, f"vkCreate{kind}"), self.device, info, NULL)

    def buffer(self, size=256, **fields):
        usage = lib.VK_BUFFER_USAGE_TRANSFER_DST_BIT | lib.VK_BUFFER_USAGE_STORAGE_BUFFER_BIT
        buffer = self.make("Buffer", size=size, usage=usage, **fields)
        info = new("VkMemoryAllocateInfo", allocationSize=4096)
        self.memory = output("VkDeviceMemory", self.vk.vkAllocateMemory, self.device, info, NULL)
        self.vk.vkBindBufferMemory(self.device, buffer, self.memory, 0)
        return buffer

    def begin(self, **fields):
        info = new("VkCommandBufferAllocateInfo", commandPool=self.make("CommandPool"), commandBufferCount=1)
        commands = output("VkCommandBuffer", self.vk.vkAllocateCommandBuffers, self.device, info)
        self.vk.vkBeginCommandBuffer(commands, new("VkCommandBufferBeginInfo", **fields))
        return commands

    def run(self, commands):
        self.vk.vkEndCommandBuffer(commands)
        self.vk.vkQueueSubmit(self.queue, 1, new("VkSubmitInfo", pCommandBuffers=[commands]), NULL)
        self.vk.vkQueueWaitIdle(self.queue)

    def fill(self, count):
        buffer, commands = self.buffer(), self.begin()
        for number in range(count):
            self.vk.vkCmdFillBuffer(commands, buffer, 0, 4, number)


def fills(barrier=True, instance=None):
    p = Program(instance)
    buffer, commands = p.buffer(), p.begin()
    name = ffi.new("char[]", "größe ".encode() + b"\xff\xed\xa0\x80 \xf0\x9f")
    handle = int(ffi.cast("uintptr_t", buffer))
    info = new(
        "VkDebugUtilsObjectNameInfoEXT", objectType=lib.VK_OBJECT_TYPE_BUFFER, objectHandle=handle, pObjectName=name
    )
    if not instance:
        p.instance.vk.vkSetDebugUtilsObjectNameEXT(p.device, info)
    p.vk.vkCmdFillBuffer(commands, buffer, 0, 256, 1)
    if barrier:
        stage, write = lib.VK_PIPELINE_STAGE_TRANSFER_BIT, lib.VK_ACCESS_TRANSFER_WRITE_BIT
        entry = new("VkBufferMemoryBarrier", srcAccessMask=write, dstAccessMask=write, buffer=buffer, size=WHOLE_SIZE)
        p.vk.vkCmdPipelineBarrier(commands, stage, stage, 0, 0, NULL, 1, entry, 0, NULL)
    p.instance.vk.vkCmdUpdateBuffer(commands, buffer, 8, 8, ffi.new("char[]", b"a secret"))  # as libplacebo finds it
    p.run(commands)
    print(ffi.buffer(output("void *", p.vk.vkMapMemory, p.device, p.memory, 0, WHOLE_SIZE, 0), 16)[:])
    return p


def race():
    fills(barrier=False)


def validated():
    p = fills(instance=Instance(Lavapipe()))
    p.vk.vkCmdSetLineWidth(p.begin(), 2.5)
    p.vk.vkQueueWaitIdle(p.queue)
    print(*p.instance.messages, sep="\n")


def pushes():
    p = Program()
    stage = lib.VK_SHADER_STAGE_COMPUTE_BIT
    layout = p.make("PipelineLayout", pPushConstantRanges=[new("VkPushConstantRange", stageFlags=stage, size=16)])
    p.vk.vkCmdPushConstants(p.begin(), layout, stage, 4, 8, ffi.new("char[]", b"12345678 and more"))


def dangling():
    p = Program()

    def junk(kind):
        return ffi.cast(f"{kind} *", DANGLING)

    buffer = p.buffer(queueFamilyIndexCount=9, pQueueFamilyIndices=junk("uint32_t"))
    p.begin(pInheritanceInfo=junk("VkCommandBufferInheritanceInfo"))
    storage = {"descriptorType": lib.VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, "descriptorCount": 2}
    binding = new("VkDescriptorSetLayoutBinding", **storage, pImmutableSamplers=junk("VkSampler"))
    layout = p.make("DescriptorSetLayout", pBindings=[binding])
    pool = p.make("DescriptorPool", maxSets=1, pPoolSizes=[(storage["descriptorType"], 2)])
    info = new("VkDescriptorSetAllocateInfo", descriptorPool=pool, pSetLayouts=[layout])
    set_ = output("VkDescriptorSet", p.vk.vkAllocateDescriptorSets, p.device, info)
    infos = array("VkDescriptorBufferInfo", [(buffer, 64 * n, 16) for n in range(4)])
    others = {"pImageInfo": junk("VkDescriptorImageInfo"), "pTexelBufferView": junk("VkBufferView")}
    write = new("VkWriteDescriptorSet", dstSet=set_, **storage, pBufferInfo=infos, **others)
    p.vk.vkUpdateDescriptorSets(p.device, 1, write, 0, NULL)

    size = ffi.sizeof("VkDescriptorBufferInfo")
    entry = new("VkDescriptorUpdateTemplateEntry", **storage, offset=size, stride=2 * size)
    template = p.make("DescriptorUpdateTemplate", pDescriptorUpdateEntries=[entry], descriptorSetLayout=layout)
    p.vk.vkUpdateDescriptorSetWithTemplate(p.device, set_, template, infos)

    code = compile_glsl("#version 460\nvoid main() { gl_Position = vec4(0); }", "vert")
    module = p.make("ShaderModule", codeSize=len(code), pCode=ffi.from_buffer("uint32_t[]", code))
    inline = new("VkShaderModuleCreateInfo", codeSize=len(code), pCode=ffi.from_buffer("uint32_t[]", code))
    stage = chain(new("VkPipelineShaderStageCreateInfo", stage=lib.VK_SHADER_STAGE_VERTEX_BIT, pName="main"), inline)
    stale = new("VkMemoryBarrier", pNext=junk("void"))  # readable, but something else by now
    info = new(
        "VkGraphicsPipelineCreateInfo",
        pStages=[stage],
        pVertexInputState=new("VkPipelineVertexInputStateCreateInfo"),
        pInputAssemblyState=new("VkPipelineInputAssemblyStateCreateInfo"),
        pRasterizationState=new("VkPipelineRasterizationStateCreateInfo", rasterizerDiscardEnable=True, lineWidth=1),
        pTessellationState=junk("VkPipelineTessellationStateCreateInfo"),
        pDepthStencilState=junk("VkPipelineDepthStencilStateCreateInfo"),
        pColorBlendState=ffi.cast("VkPipelineColorBlendStateCreateInfo *", stale),
        layout=p.make("PipelineLayout"),
    )
    output("VkPipeline", p.vk.vkCreateGraphicsPipelines, p.device, NULL, 1, info, NULL)
    p.vk.vkDestroyShaderModule(p.device, module, NULL)


def threads():
    p = Program()
    workers = [threading.Thread(target=p.fill, args=[5000]) for _ in range(4)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()


def signals():
    p = Program(Instance(Odd(), validate=False))
    semaphore = p.make("Semaphore", new("VkSemaphoreTypeCreateInfo", semaphoreType=lib.VK_SEMAPHORE_TYPE_TIMELINE))

    def take_turns(first):
        for value in range(first, 400, 2):
            p.vk.vkWaitSemaphores(
                p.device, new("VkSemaphoreWaitInfo", pSemaphores=[semaphore], pValues=[value]), WHOLE_SIZE
            )
            p.vk.vkSignalSemaphore(p.device, new("VkSemaphoreSignalInfo", semaphore=semaphore, value=value + 1))

    other = threading.Thread(target=take_turns, args=[1])
    other.start()
    take_turns(0)
    other.join()
    fence = p.make("Fence")
    for _ in range(1000):
        p.vk.vkGetFenceStatus(p.device, fence)
        output("uint64_t", p.vk.vkGetSemaphoreCounterValue, p.device, semaphore)


def handles():
    instance = Instance(Odd(), validate=False)
    first, second = Program(instance), Program(instance)
    sampler, _, _ = (p.make("Sampler") for p in (first, second, first))
    for p in (first, first, second):
        p.vk.vkDestroySampler(p.device, sampler, NULL)
    first.make("Sampler")
    for p in (first, second):
        p.vk.vkDestroyDevice(p.device, NULL)
    instance.close()
    Program().fill(1)  # after the loader has let go of the layer


def rejected():
    counts = [0, 20_000]  # the second moves the spool's window past the submission
    p = Program(Instance(Odd(lambda: p.fill(counts.pop(0))), validate=False))
    for _ in range(2):
        assert p.vk.unchecked("vkQueueSubmit")(p.queue, 0, NULL, NULL) == lib.VK_ERROR_OUT_OF_DEVICE_MEMORY


def children():
    p = Program()
    p.fill(1)
    subprocess.run([sys.executable, __file__, "fills"], check=True)
    if not os.fork():
        Program().fill(2)
        os._exit(0)
    assert os.wait()[1] == 0
    os.closerange(3, 1000)
    p.fill(20_000)


def killed():
    Program().fill(3)
    os.kill(os.getpid(), signal.SIGKILL)


def waits():
    """Says when it has made its calls, and ends when its input does."""
    Program().fill(3)
    print("ready", flush=True)
    sys.stdin.read()


def full_disk():
    p = Program()
    buffer, commands = p.buffer(), p.begin()
    resource.setrlimit(resource.RLIMIT_FSIZE, (2 << 20, 2 << 20))
    for number in range(50_000):
        p.vk.vkCmdFillBuffer(commands, buffer, 0, 4, number)


def own_loader():
    """As most programs do: the loader by its bare name, and whichever drivers that finds."""
    os.environ.update(VK_LOADER_LAYERS_DISABLE="~implicit~", VK_LOADER_LAYERS_ALLOW="VK_LAYER_other", VK_LAYER_PATH="/")
    find = ctypes.cast(ctypes.CDLL("libvulkan.so.1").vkGetInstanceProcAddr, ctypes.c_void_p).value
    find = ffi.cast("PFN_vkGetInstanceProcAddr", find)
    instance = output("VkInstance", Functions(find, NULL).vkCreateInstance, new("VkInstanceCreateInfo"), NULL)
    vk = Functions(find, instance)
    for physical in listed("VkPhysicalDevice", vk.vkEnumeratePhysicalDevices, instance):
        properties = output("VkPhysicalDeviceProperties", vk.vkGetPhysicalDeviceProperties, physical)
        print(ffi.string(properties.deviceName).decode().split()[0], properties.driverVersion >> 22)


if __name__ == "__main__":
    globals()[sys.argv[1]]()

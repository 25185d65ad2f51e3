"""Random compute shaders whose every result is defined, and lavapipe to run them. Each store has its own buffer."""

import random
import re
import struct

from syncproof.vulkan.api import NULL, WHOLE_SIZE, Functions, ffi, lib, listed, new, output
from syncproof.vulkan.instance import Instance, Lavapipe

STORES, WORDS, PUSHED = 16, 1 << 14, 4
_EDGES = (0x7FFFFFFF, 0x80000000, 0x7FFFFFFC, 0xFFFFFFFF, 0xFFFFFFFA, 0xFFFFFF00, 0x40000000, 0x10000, 0xFFFF, 1 << 26)
_ORDERS = ("<", "<=", ">", ">=", "==", "!=")


def some_number(choose):
    return choose.choice(_EDGES) if choose.random() < 0.08 else choose.choice([*range(9), 13, 16, 31, 32, 64, 100, 255])


class Source:
    def __init__(self, seed):
        self.choose = choose = random.Random(seed)
        self.stores, self.loops, self.may_call = 0, 0, False
        self.names = ["a", "b", "shared_by_calls"]
        self.targets, self.leaves = list(self.names), ["return b;"]
        helper = f"uint helper(uint a, inout uint b) {{ {self.block(2, 3)} return {self.number(2)}; }}"
        self.may_call, self.names = True, ["a", "b", "c", "v.x", "v.y", "row[0]", "row[2]", "shared_by_calls"]
        self.targets, self.leaves = [*self.names, "row[a % 3u]"], ["return;"]
        body = self.plain_loop() + self.plain_loop() + self.block(3, 7) + "".join(self.store() for _ in range(3))
        size = ", ".join(
            f"local_size_{axis} = {choose.choice(sizes)}" for axis, sizes in (("x", (1, 4, 7)), ("y", (1, 3)))
        )
        buffers = "".join(f"layout(binding = {n}) buffer B{n} {{ uint o{n}[]; }};\n" for n in range(STORES))
        self.text = f"""layout({size}) in;
            layout(push_constant) uniform P {{ uint p[{PUSHED}]; }};
            layout(binding = {STORES}) readonly buffer D {{ uint data[]; }};
            {buffers}uint shared_by_calls = 3u;
            {helper}
            void main() {{
                uint a = gl_GlobalInvocationID.x, b = p[0], c = gl_LocalInvocationIndex;
                uvec2 v = gl_GlobalInvocationID.xy; uint row[3] = uint[](1u, p[1], gl_WorkGroupID.x);
                {body}
            }}"""

    def constant(self):
        return f"{some_number(self.choose)}u"

    def number(self, depth):
        choose = self.choose
        if not depth or choose.random() < 0.2:
            given = [f"p[{choose.randrange(PUSHED)}]", self.constant(), self.constant(), "gl_LocalInvocationID.x"]
            given.append(
                choose.choice(["gl_GlobalInvocationID.y", "gl_NumWorkGroups.x", "gl_WorkGroupID.x", "data[1]"])
            )
            return choose.choice(self.names[-2:] + self.names + given)
        x, y, k = self.number(depth - 1), self.number(depth - 1), self.constant()
        few, places = choose.randint(1, 9), choose.choice([0, 1, 2, 3, 5, 16, 30, 31])
        forms = [f"({x} + {y})"] * 5 + [f"({x} * {few}u + {y})"] * 3 + [f"({x} {op} {y})" for op in "--*&|^"]
        forms += [f"({x} {op} {by})" for op in "/%" for by in (f"{few}u", f"max({y}, 1u)")]
        forms += [f"({x} {op} {by})" for op in ("<<", ">>") for by in (f"{places}u", f"({y} & 3u)")]
        forms += [f"{name}({x}, {y})" for name in ("min", "max")] + [f"(~{x})", f"({x} & {k})", f"({x} & ~3u)"]
        forms += [f"uint({name}(int({x}), int({y})))" for name in ("min", "max")] + [f"uint(-int({x}))"]
        forms += [f"uint(int({x}) >> {places})", f"uint(int({x}) / {few})", f"uint(abs(int({x})))"]
        forms += [f"clamp({x}, {few}u, 40u)", f"uint(clamp(int({x}), -{few}, 40))", f"(({x} << 3) | ({y} & 7u))"]
        forms += [f"uint(uint16_t({x}))", f"uint(int8_t({x}))", f"uint(uint64_t({x}) * uint64_t({y}) >> {places})"]
        forms += [f"({self.condition(depth - 1)} ? {x} : {y})" for _ in range(2)] + [f"(uvec2({x}, {y}) + {k}).yx.x"]
        forms += [f"mix(uvec2({x}), uvec2({y}), lessThan(uvec2({x}, {y}), uvec2({k}))).y", f"min({x}, o0.length())"]
        return choose.choice(forms)

    def condition(self, depth):
        choose = self.choose
        if depth and choose.random() < 0.3:
            x, y = self.condition(depth - 1), self.condition(depth - 1)
            return choose.choice([f"({x} && {y})", f"({x} || {y})", f"(!{x})", f"({x} == {y})", f"({x} != {y})"])
        x, y, order = self.number(depth), self.number(max(depth - 1, 0)), choose.choice(_ORDERS)
        whole = f"{choose.choice(['any', 'all'])}(lessThan(uvec2({x}, a), uvec2({y}, p[2])))"
        return choose.choice([f"({x} {order} {y})"] * 3 + [f"(int({x}) {order} int({y}))"] * 2 + [whole])

    def store(self, index=None):
        self.stores += 1
        index = index or self.number(self.choose.randint(0, 2))
        return f"o{self.stores - 1}[{index} + {self.choose.choice([0, 300])}u] = 1u" * (self.stores <= STORES) + ";\n"

    def block(self, depth, most=3):
        return "".join(self.statement(depth) for _ in range(self.choose.randint(1, most)))

    def statement(self, depth):
        choose, target = self.choose, self.choose.choice(self.targets)
        match choose.randrange(12 if depth else 7):
            case 0 | 1:
                return self.store()
            case 2:
                return f"{target} = {self.number(2)};\n"
            case 3:
                return f"{target} {choose.choice('+-')}= {self.number(0)};\n"
            case 4:
                return f"if ({self.condition(1)}) {choose.choice(self.leaves[-2:])}\n"
            case 5 if self.may_call:
                return f"c = helper({self.number(1)}, {choose.choice('ab')});\n"
            case 5 | 6:
                x, y = self.number(1), self.number(1)
                test = choose.choice([f"{x} < p[2]", f"int({x}) >= 0 && int({x}) < int(p[2]) && {y} <= p[3]"])
                return f"if ({test}) {{ {self.store(choose.choice([x, f'{x} * 5u + {y}', f'{y} - {x}']))} }}\n"
            case 7:
                return f"if ({self.condition(2)}) {{ {self.block(depth - 1)} }} else {{ {self.block(depth - 1)} }}\n"
            case 8:
                one, two, other = (self.block(depth - 1, 2) for _ in range(3))
                return f"switch ({self.number(1)}) {{ case 0u: {one} case 3u: {two} break; default: {other} break; }}\n"
        return self.loop(depth)

    def plain_loop(self):
        """One that often runs to its own end, so that a bound which is a round too short shows."""
        choose = self.choose
        first, bound = (choose.choice(["a", "c", "p[1]", "p[2]", "p[3] + a", self.constant()]) for _ in range(2))
        order, sign = choose.choice([("<", "+"), ("<=", "+"), (">", "-"), (">=", "-")])
        step, cast = choose.choice([1, 2, 3, 5, 1 << 25, 1 << 30, (1 << 31) + 1]), choose.choice(["uint", "int"])
        counted = choose.choice(["i", "i", "i + a", "i / 3u", "i % 16u"])
        body = f"if (rounds++ > data[0]) break; {self.store('rounds')} {self.store(choose.choice(['i', 'i >> 24']))}"
        test = f"{cast}({counted}) {order} {cast}({bound})"
        return f"for (uint i = {first}, rounds = 0u; {test}; i {sign}= {step}u) {{ {body} }}\n"

    def loop(self, depth):
        """It ends after `data[0]` rounds at the latest, which the reader of the shader cannot know."""
        choose, name = self.choose, f"i{self.loops}"
        self.loops += 1
        first, bound, step = self.number(1), self.number(choose.randint(0, 1)), choose.choice([1, 1, 2, 5, 1 << 30])
        up = choose.random() < 0.7
        orders = ("<", "<", "<=", "!=") if up else (">", ">=", "!=")
        cast, counted = choose.choice(["uint", "int"]), choose.choice([name, name, f"{name} * 2u + a"])
        test = f"{cast}({counted}) {choose.choice(orders)} {cast}({bound})"
        change = choose.choice(
            [f"+= {step}u"] * 4 + ["+= gl_NumWorkGroups.x", "*= 2u"] if up else [f"-= {step}u", ">>= 1"]
        )
        self.names.append(name)
        self.leaves += ["break;", "continue;"]
        body = (
            f"if (++{name}_rounds > data[0]) break; {self.store(choose.choice([name, None]))} {self.block(depth - 1)}"
        )
        after = self.store()
        self.names.pop()
        del self.leaves[-2:]
        if choose.random() < 0.3:
            loop = f"do {{ {body} {name} {change}; }} while ({test});"
        else:
            loop = f"for (; {test}; {name} {change}) {{ {body} }}"
        return f"{{ uint {name} = {first}, {name}_rounds = 0u; {loop} {after} }}\n"


class Runner:
    """With robust buffer access, so that a store may miss its buffer."""

    def __init__(self):
        self.instance = instance = Instance(Lavapipe(), validate=False)
        (physical,) = listed("VkPhysicalDevice", instance.vk.vkEnumeratePhysicalDevices, instance.handle)
        features = new("VkPhysicalDeviceFeatures", robustBufferAccess=True, shaderInt64=True, shaderInt16=True)
        queue = new("VkDeviceQueueCreateInfo", pQueuePriorities=[1.0])
        small = new("VkPhysicalDeviceVulkan12Features", shaderInt8=True)
        info = new("VkDeviceCreateInfo", pNext=small, pQueueCreateInfos=[queue], pEnabledFeatures=features)
        self.device = device = output("VkDevice", instance.vk.vkCreateDevice, physical, info, NULL)
        self.vk = vk = Functions(instance.vk.vkGetDeviceProcAddr, device)
        self.queue = output("VkQueue", vk.vkGetDeviceQueue, device, 0, 0)
        self._made = []
        size, kind, stage = (
            4 * WORDS * (STORES + 1),
            lib.VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
            lib.VK_SHADER_STAGE_COMPUTE_BIT,
        )
        buffer = self._make("Buffer", size=size, usage=lib.VK_BUFFER_USAGE_STORAGE_BUFFER_BIT)
        self._memory = output(
            "VkDeviceMemory", vk.vkAllocateMemory, device, new("VkMemoryAllocateInfo", allocationSize=size), NULL
        )
        vk.vkBindBufferMemory(device, buffer, self._memory, 0)
        self.bytes = ffi.buffer(output("void *", vk.vkMapMemory, device, self._memory, 0, WHOLE_SIZE, 0), size)
        slots = range(STORES + 1)
        bindings = [
            new("VkDescriptorSetLayoutBinding", binding=n, descriptorType=kind, descriptorCount=1, stageFlags=stage)
            for n in slots
        ]
        layouts = [self._make("DescriptorSetLayout", pBindings=bindings)]
        pushed = new("VkPushConstantRange", stageFlags=stage, size=4 * PUSHED)
        self.layout = self._make("PipelineLayout", pSetLayouts=layouts, pPushConstantRanges=[pushed])
        sizes = [new("VkDescriptorPoolSize", type=kind, descriptorCount=len(slots))]
        pool = self._make("DescriptorPool", maxSets=1, pPoolSizes=sizes)
        info = new("VkDescriptorSetAllocateInfo", descriptorPool=pool, pSetLayouts=layouts)
        self.set = output("VkDescriptorSet", vk.vkAllocateDescriptorSets, device, info)
        parts = [new("VkDescriptorBufferInfo", buffer=buffer, offset=4 * WORDS * n, range=4 * WORDS) for n in slots]
        write = new(
            "VkWriteDescriptorSet", dstSet=self.set, descriptorType=kind, descriptorCount=len(parts), pBufferInfo=parts
        )
        vk.vkUpdateDescriptorSets(device, 1, write, 0, NULL)
        pool = self._make("CommandPool", flags=lib.VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT)
        info = new("VkCommandBufferAllocateInfo", commandPool=pool, commandBufferCount=1)
        self.commands = output("VkCommandBuffer", vk.vkAllocateCommandBuffers, device, info)

    def _make(self, kind, **fields):
        info = new(f"Vk{kind}CreateInfo", **fields)
        self._made.append((kind, output(f"Vk{kind}", getattr(self.vk, f"vkCreate{kind}"), self.device, info, NULL)))
        return self._made[-1][1]

    def close(self):
        for kind, handle in reversed(self._made):
            getattr(self.vk, f"vkDestroy{kind}")(self.device, handle, NULL)
        self.vk.vkFreeMemory(self.device, self._memory, NULL)
        self.vk.vkDestroyDevice(self.device, NULL)
        self.instance.close()

    def pipeline(self, code):
        words = ffi.from_buffer("uint32_t[]", code)
        module = self._make("ShaderModule", codeSize=len(code), pCode=words)
        stage = new(
            "VkPipelineShaderStageCreateInfo", stage=lib.VK_SHADER_STAGE_COMPUTE_BIT, module=module, pName="main"
        )
        info = new("VkComputePipelineCreateInfo", stage=stage[0], layout=self.layout)
        self._made.append(
            ("Pipeline", output("VkPipeline", self.vk.vkCreateComputePipelines, self.device, NULL, 1, info, NULL))
        )
        return self._made[-1][1]

    def written(self, pipeline, pushed, groups, data):
        """The offsets of the words that each store has written."""
        vk, commands, point = self.vk, self.commands, lib.VK_PIPELINE_BIND_POINT_COMPUTE
        self.bytes[:] = bytes(4 * WORDS * STORES) + struct.pack("<2I", *data).ljust(4 * WORDS, b"\0")
        vk.vkBeginCommandBuffer(commands, new("VkCommandBufferBeginInfo"))
        vk.vkCmdBindPipeline(commands, point, pipeline)
        vk.vkCmdBindDescriptorSets(commands, point, self.layout, 0, 1, [self.set], 0, NULL)
        vk.vkCmdPushConstants(
            commands, self.layout, lib.VK_SHADER_STAGE_COMPUTE_BIT, 0, len(pushed), ffi.from_buffer(pushed)
        )
        vk.vkCmdDispatch(commands, *groups)
        vk.vkEndCommandBuffer(commands)
        vk.vkQueueSubmit(self.queue, 1, new("VkSubmitInfo", pCommandBuffers=[commands]), NULL)
        vk.vkQueueWaitIdle(self.queue)
        buffers = (self.bytes[4 * WORDS * n : 4 * WORDS * (n + 1)] for n in range(STORES))
        return [[found.start() for found in re.finditer(b"\1", each)] for each in buffers]

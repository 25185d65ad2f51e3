/* A draw-heavy program with right synchronization: draws FRAMES DRAWS VERTEX.spv FRAGMENT.spv

Each frame has four passes, and each pass samples what the one before drew. A draw binds a set, vertices and indices, and
pushes constants. Its triangle is empty, so the time goes to the calls. Two frames are in flight. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "types.h"

#define PASSES 4
#define MESHES 64
#define MATERIALS 32
#define SIDE 16
#define TYPE(name) VK_STRUCTURE_TYPE_##name
#define VK(name) ({ static PFN_vk##name found; found ? found : (found = (PFN_vk##name)find(owner, "vk" #name)); })
#define MAKE(kind, ...) \
    ({ Vk##kind made; if (VK(Create##kind)(device, &(Vk##kind##CreateInfo){__VA_ARGS__}, NULL, &made)) abort(); made; })

enum { COLOR_OUTPUT = 0x400, FRAGMENT_SHADER = 0x80, COLOR_WRITE = 0x100, SHADER_READ = 0x20 };

static PFN_vkGetInstanceProcAddr find;
static void *owner;
static VkDevice device;

static VkDeviceMemory allocate(void) {
    VkDeviceMemory memory;
    VK(AllocateMemory)(device, &(VkMemoryAllocateInfo){TYPE(MEMORY_ALLOCATE_INFO), .allocationSize = 65536}, NULL, &memory);
    return memory;
}

static VkBuffer buffer(VkBufferUsageFlags usage) {
    VkBuffer made = MAKE(Buffer, TYPE(BUFFER_CREATE_INFO), .size = 4096, .usage = usage);
    VK(BindBufferMemory)(device, made, allocate(), 0);
    return made;
}

static VkPipelineShaderStageCreateInfo stage(VkShaderStageFlagBits kind, const char *path) {
    static uint32_t code[4096];
    size_t size = fread(code, 1, sizeof code, fopen(path, "rb"));
    VkShaderModule module = MAKE(ShaderModule, TYPE(SHADER_MODULE_CREATE_INFO), .codeSize = size, .pCode = code);
    return (VkPipelineShaderStageCreateInfo){TYPE(PIPELINE_SHADER_STAGE_CREATE_INFO), NULL, 0, kind, module, "main"};
}

static void barrier(VkCommandBuffer commands, VkImage image, int to_draw) {
    VkImageMemoryBarrier entry = {
        TYPE(IMAGE_MEMORY_BARRIER), NULL, to_draw ? 0 : COLOR_WRITE, to_draw ? COLOR_WRITE : SHADER_READ,
        to_draw ? VK_IMAGE_LAYOUT_UNDEFINED : VK_IMAGE_LAYOUT_COLOR_ATTACHMENT_OPTIMAL,
        to_draw ? VK_IMAGE_LAYOUT_COLOR_ATTACHMENT_OPTIMAL : VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL,
        VK_QUEUE_FAMILY_IGNORED, VK_QUEUE_FAMILY_IGNORED, image, {1, 0, 1, 0, 1}};
    VK(CmdPipelineBarrier)(commands, to_draw ? FRAGMENT_SHADER : COLOR_OUTPUT, to_draw ? COLOR_OUTPUT : FRAGMENT_SHADER,
                           0, 0, NULL, 0, NULL, 1, &entry);
}

int main(int count, char **arguments) {
    if (count != 5) return 2;
    int frames = atoi(arguments[1]), draws = atoi(arguments[2]);
    find = dlsym(dlopen("libvulkan.so.1", RTLD_NOW), "vkGetInstanceProcAddr");
    VkApplicationInfo application = {TYPE(APPLICATION_INFO), .apiVersion = 1 << 22 | 3 << 12};
    VkInstance instance;
    if (VK(CreateInstance)(&(VkInstanceCreateInfo){TYPE(INSTANCE_CREATE_INFO), NULL, 0, &application}, NULL, &instance)) abort();
    owner = instance;
    VkPhysicalDevice physical;
    VK(EnumeratePhysicalDevices)(instance, &(uint32_t){1}, &physical);
    VK(GetPhysicalDeviceQueueFamilyProperties)(physical, &(uint32_t){1}, &(VkQueueFamilyProperties){0});
    VkPhysicalDeviceVulkan13Features features = {TYPE(PHYSICAL_DEVICE_VULKAN_1_3_FEATURES), .dynamicRendering = 1};
    VkDeviceQueueCreateInfo queues = {TYPE(DEVICE_QUEUE_CREATE_INFO), .queueCount = 1, .pQueuePriorities = &(float){1}};
    VK(CreateDevice)(physical, &(VkDeviceCreateInfo){TYPE(DEVICE_CREATE_INFO), &features, 0, 1, &queues}, NULL, &device);
    find = (void *)find(instance, "vkGetDeviceProcAddr"), owner = device;
    VkQueue queue;
    VK(GetDeviceQueue)(device, 0, 0, &queue);

    VkFormat format = VK_FORMAT_R8G8B8A8_UNORM;
    VkImage images[PASSES + 1];
    VkImageView views[PASSES + 1];
    for (int n = 0; n <= PASSES; n++) {
        images[n] = MAKE(Image, TYPE(IMAGE_CREATE_INFO), NULL, 0, VK_IMAGE_TYPE_2D, format, {SIDE, SIDE, 1}, 1, 1, 1, .usage = 0x14);
        VK(BindImageMemory)(device, images[n], allocate(), 0);
        views[n] = MAKE(ImageView, TYPE(IMAGE_VIEW_CREATE_INFO), NULL, 0, images[n], VK_IMAGE_VIEW_TYPE_2D, format,
                        .subresourceRange = {1, 0, 1, 0, 1});
    }
    VkBuffer meshes[MESHES], uniforms = buffer(0x10);
    for (int n = 0; n < MESHES; n++) meshes[n] = buffer(0xc0);

    VkSampler sampler = MAKE(Sampler, TYPE(SAMPLER_CREATE_INFO));
    VkDescriptorSetLayoutBinding bindings[] = {{0, VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC, 1, 0x11},
                                               {1, VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER, 1, 0x10}};
    VkDescriptorSetLayout set_layout = MAKE(DescriptorSetLayout, TYPE(DESCRIPTOR_SET_LAYOUT_CREATE_INFO), NULL, 0, 2, bindings);
    VkDescriptorPoolSize sizes[] = {{bindings[0].descriptorType, 999}, {bindings[1].descriptorType, 999}};
    VkDescriptorPool pool = MAKE(DescriptorPool, TYPE(DESCRIPTOR_POOL_CREATE_INFO), NULL, 0, 999, 2, sizes);
    VkDescriptorSet sets[PASSES][MATERIALS];
    for (int n = 0; n < PASSES * MATERIALS; n++) {
        VkDescriptorSet *set = &sets[n / MATERIALS][n % MATERIALS];
        VK(AllocateDescriptorSets)(device, &(VkDescriptorSetAllocateInfo){TYPE(DESCRIPTOR_SET_ALLOCATE_INFO), NULL, pool, 1, &set_layout}, set);
        VkDescriptorImageInfo image = {sampler, views[n / MATERIALS], VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL};
        VkWriteDescriptorSet writes[] = {
            {TYPE(WRITE_DESCRIPTOR_SET), NULL, *set, 0, 0, 1, bindings[0].descriptorType, NULL, &(VkDescriptorBufferInfo){uniforms, 0, 16}},
            {TYPE(WRITE_DESCRIPTOR_SET), NULL, *set, 1, 0, 1, bindings[1].descriptorType, &image}};
        VK(UpdateDescriptorSets)(device, 2, writes, 0, NULL);
    }

    VkPipelineLayout layout = MAKE(PipelineLayout, TYPE(PIPELINE_LAYOUT_CREATE_INFO), NULL, 0, 1, &set_layout, 1, &(VkPushConstantRange){1, 0, 16});
    VkRect2D area = {{0, 0}, {SIDE, SIDE}};
    VkGraphicsPipelineCreateInfo drawing = {
        TYPE(GRAPHICS_PIPELINE_CREATE_INFO),
        &(VkPipelineRenderingCreateInfo){TYPE(PIPELINE_RENDERING_CREATE_INFO), NULL, 0, 1, &format},
        0, 2, (VkPipelineShaderStageCreateInfo[]){stage(1, arguments[3]), stage(0x10, arguments[4])},
        &(VkPipelineVertexInputStateCreateInfo){TYPE(PIPELINE_VERTEX_INPUT_STATE_CREATE_INFO), NULL, 0,
            1, &(VkVertexInputBindingDescription){0, 4}, 1, &(VkVertexInputAttributeDescription){0, 0, format}},
        &(VkPipelineInputAssemblyStateCreateInfo){TYPE(PIPELINE_INPUT_ASSEMBLY_STATE_CREATE_INFO), .topology = 3},
        NULL,
        &(VkPipelineViewportStateCreateInfo){TYPE(PIPELINE_VIEWPORT_STATE_CREATE_INFO), NULL, 0, 1, &(VkViewport){0, 0, SIDE, SIDE, 0, 1}, 1, &area},
        &(VkPipelineRasterizationStateCreateInfo){TYPE(PIPELINE_RASTERIZATION_STATE_CREATE_INFO), .lineWidth = 1},
        &(VkPipelineMultisampleStateCreateInfo){TYPE(PIPELINE_MULTISAMPLE_STATE_CREATE_INFO), .rasterizationSamples = 1},
        NULL,
        &(VkPipelineColorBlendStateCreateInfo){TYPE(PIPELINE_COLOR_BLEND_STATE_CREATE_INFO), .attachmentCount = 1,
            .pAttachments = &(VkPipelineColorBlendAttachmentState){.colorWriteMask = 15}},
        .layout = layout};
    VkPipeline pipeline;
    if (VK(CreateGraphicsPipelines)(device, 0, 1, &drawing, NULL, &pipeline)) abort();

    VkCommandBuffer in_flight[2];
    VkFence fences[] = {MAKE(Fence, TYPE(FENCE_CREATE_INFO), NULL, 1), MAKE(Fence, TYPE(FENCE_CREATE_INFO), NULL, 1)};
    VkCommandPool command_pool = MAKE(CommandPool, TYPE(COMMAND_POOL_CREATE_INFO), NULL, 2);
    VK(AllocateCommandBuffers)(device, &(VkCommandBufferAllocateInfo){TYPE(COMMAND_BUFFER_ALLOCATE_INFO), NULL, command_pool, 0, 2}, in_flight);
    for (int frame = 0; frame < frames; frame++) {
        VkCommandBuffer commands = in_flight[frame % 2];
        VK(WaitForFences)(device, 1, &fences[frame % 2], 1, UINT64_MAX);
        VK(ResetFences)(device, 1, &fences[frame % 2]);
        VK(BeginCommandBuffer)(commands, &(VkCommandBufferBeginInfo){TYPE(COMMAND_BUFFER_BEGIN_INFO), NULL, 1});
        for (int pass = 0; pass <= PASSES; pass++) { /* The first only clears. */
            VkRenderingAttachmentInfo target = {TYPE(RENDERING_ATTACHMENT_INFO), NULL, views[pass],
                                                VK_IMAGE_LAYOUT_COLOR_ATTACHMENT_OPTIMAL, .loadOp = VK_ATTACHMENT_LOAD_OP_CLEAR};
            barrier(commands, images[pass], 1);
            VK(CmdBeginRendering)(commands, &(VkRenderingInfo){TYPE(RENDERING_INFO), NULL, 0, area, 1, 0, 1, &target});
            VK(CmdBindPipeline)(commands, 0, pipeline);
            for (int n = 0; pass && n < draws; n++) {
                VK(CmdBindDescriptorSets)(commands, 0, layout, 0, 1, &sets[pass - 1][n % MATERIALS], 1, &(uint32_t){n % 15 * 256});
                VK(CmdBindVertexBuffers)(commands, 0, 1, &meshes[n % MESHES], &(VkDeviceSize){0});
                VK(CmdBindIndexBuffer)(commands, meshes[n % MESHES], 2048, VK_INDEX_TYPE_UINT16);
                VK(CmdPushConstants)(commands, layout, 1, 0, 16, (float[4]){0});
                VK(CmdDrawIndexed)(commands, 3, 1, 0, 0, 0);
            }
            VK(CmdEndRendering)(commands);
            barrier(commands, images[pass], 0);
        }
        VK(EndCommandBuffer)(commands);
        VK(QueueSubmit)(queue, 1, &(VkSubmitInfo){TYPE(SUBMIT_INFO), .commandBufferCount = 1, .pCommandBuffers = &commands}, fences[frame % 2]);
    }
    return VK(DeviceWaitIdle)(device);
}

// Dumps a frame for `syncproof check`: an upload on a transfer queue, a shadow pass, and lighting into the swapchain.
//
//     g++ -std=c++17 -I include examples/cpp/dump_frame.cpp -o dump_frame
//     ./dump_frame graph.json plan.json && syncproof check graph.json plan.json
//
// With a third argument, --with-bug, the shadow map's barrier waits for the early depth tests only.
// The handles are made up, so that this runs without a device. An engine passes its own, and the same structures that
// it gives to Vulkan.
#include <syncproof.hpp>

#include <iostream>

template <class Handle>
Handle made_up() {
    static uintptr_t count = 0;
    return (Handle)++count;
}

constexpr uint32_t graphics_family = 0, transfer_family = 2;
constexpr VkPipelineStageFlags2 all_commands = VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT;
constexpr VkPipelineStageFlags2 color_output = VK_PIPELINE_STAGE_2_COLOR_ATTACHMENT_OUTPUT_BIT;
constexpr VkPipelineStageFlags2 depth_tests =
    VK_PIPELINE_STAGE_2_EARLY_FRAGMENT_TESTS_BIT | VK_PIPELINE_STAGE_2_LATE_FRAGMENT_TESTS_BIT;
constexpr VkAccessFlags2 depth_access =
    VK_ACCESS_2_DEPTH_STENCIL_ATTACHMENT_READ_BIT | VK_ACCESS_2_DEPTH_STENCIL_ATTACHMENT_WRITE_BIT;

struct Scope {
    VkPipelineStageFlags2 stages;
    VkAccessFlags2 access;
};

class Renderer {
public:
    syncproof::Frame dump{"shadows"};

    void render(bool with_bug) {
        declare_objects();
        declare_tasks();
        upload();
        draw(with_bug);
    }

private:
    void declare_objects() {
        dump.queue(graphics, "graphics", graphics_family, VK_QUEUE_GRAPHICS_BIT | VK_QUEUE_COMPUTE_BIT);
        dump.queue(transfer, "transfer", transfer_family, VK_QUEUE_TRANSFER_BIT);
        dump.timeline(uploads, frame_number - 1);

        VkBufferCreateInfo buffer{};
        buffer.size = 1 << 20;
        dump.buffer(vertices, "vertices", buffer);

        VkImageCreateInfo image{};
        image.format = VK_FORMAT_D32_SFLOAT;
        image.extent = {2048, 2048, 1};
        image.mipLevels = image.arrayLayers = 1;
        dump.image(shadow_map, "shadow map", image);

        VkSwapchainCreateInfoKHR swapchain{};
        swapchain.imageFormat = VK_FORMAT_B8G8R8A8_SRGB;
        swapchain.imageExtent = {1920, 1080};
        swapchain.imageArrayLayers = 1;
        dump.swapchain(screen, "screen", swapchain, acquired, rendered);
    }

    void declare_tasks() {
        using syncproof::buffer_use, syncproof::image_use;
        const auto fetch = buffer_use(vertices, vertex_input.stages, vertex_input.access);
        dump.task("upload", {buffer_use(vertices, copy.stages, copy.access)});
        dump.task("shadows",
                  {fetch, image_use(shadow_map, depth_tests, depth_access, VK_IMAGE_LAYOUT_DEPTH_ATTACHMENT_OPTIMAL)});
        dump.task("lighting",
                  {fetch, image_use(shadow_map, sample.stages, sample.access, VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL),
                   image_use(screen, paint.stages, paint.access, VK_IMAGE_LAYOUT_COLOR_ATTACHMENT_OPTIMAL)});
    }

    void upload() {
        const auto commands = made_up<VkCommandBuffer>();
        dump.record(commands, "upload");
        hand_over_vertices(commands, copy, {});
        submit(transfer, commands, {}, semaphore(uploads, frame_number, all_commands));
    }

    void draw(bool with_bug) {
        const auto commands = made_up<VkCommandBuffer>();
        hand_over_vertices(commands, {}, vertex_input);
        transition(commands, shadow_map, {}, {depth_tests, depth_access}, VK_IMAGE_LAYOUT_UNDEFINED,
                   VK_IMAGE_LAYOUT_DEPTH_ATTACHMENT_OPTIMAL);
        dump.record(commands, "shadows");

        const Scope depth_writes{with_bug ? VK_PIPELINE_STAGE_2_EARLY_FRAGMENT_TESTS_BIT : depth_tests,
                                 VK_ACCESS_2_DEPTH_STENCIL_ATTACHMENT_WRITE_BIT};
        transition(commands, shadow_map, depth_writes, sample, VK_IMAGE_LAYOUT_DEPTH_ATTACHMENT_OPTIMAL,
                   VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL);
        transition(commands, screen, {color_output, VK_ACCESS_2_NONE}, paint, VK_IMAGE_LAYOUT_UNDEFINED,
                   VK_IMAGE_LAYOUT_COLOR_ATTACHMENT_OPTIMAL);
        dump.record(commands, "lighting");

        transition(commands, screen, paint, {}, VK_IMAGE_LAYOUT_COLOR_ATTACHMENT_OPTIMAL,
                   VK_IMAGE_LAYOUT_PRESENT_SRC_KHR);
        submit(graphics, commands,
               {semaphore(uploads, frame_number, all_commands), semaphore(acquired, 0, color_output)},
               semaphore(rendered, 0, all_commands));
    }

    void hand_over_vertices(VkCommandBuffer commands, Scope from, Scope to) {
        const VkBufferMemoryBarrier2 barrier{VK_STRUCTURE_TYPE_BUFFER_MEMORY_BARRIER_2,
                                             nullptr,
                                             from.stages,
                                             from.access,
                                             to.stages,
                                             to.access,
                                             transfer_family,
                                             graphics_family,
                                             vertices,
                                             0,
                                             VK_WHOLE_SIZE};
        // An engine calls vkCmdPipelineBarrier2 with the same VkDependencyInfo.
        dump.barrier(commands, {VK_STRUCTURE_TYPE_DEPENDENCY_INFO, nullptr, 0, 0, nullptr, 1, &barrier, 0, nullptr});
    }

    void transition(VkCommandBuffer commands, VkImage image, Scope from, Scope to, VkImageLayout before,
                    VkImageLayout after) {
        const VkImageAspectFlags aspect = image == shadow_map ? VK_IMAGE_ASPECT_DEPTH_BIT : VK_IMAGE_ASPECT_COLOR_BIT;
        const VkImageMemoryBarrier2 barrier{VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER_2, nullptr, from.stages, from.access,
                                            to.stages, to.access, before, after, VK_QUEUE_FAMILY_IGNORED,
                                            VK_QUEUE_FAMILY_IGNORED, image, {aspect, 0, 1, 0, 1}};
        dump.barrier(commands, {VK_STRUCTURE_TYPE_DEPENDENCY_INFO, nullptr, 0, 0, nullptr, 0, nullptr, 1, &barrier});
    }

    static VkSemaphoreSubmitInfo semaphore(VkSemaphore handle, uint64_t value, VkPipelineStageFlags2 stages) {
        return {VK_STRUCTURE_TYPE_SEMAPHORE_SUBMIT_INFO, nullptr, handle, value, stages, 0};
    }

    void submit(VkQueue queue, VkCommandBuffer commands, const std::vector<VkSemaphoreSubmitInfo>& waits,
                const VkSemaphoreSubmitInfo& signal) {
        const VkCommandBufferSubmitInfo buffer{VK_STRUCTURE_TYPE_COMMAND_BUFFER_SUBMIT_INFO, nullptr, commands, 0};
        // An engine calls vkQueueSubmit2 with the same VkSubmitInfo2.
        dump.submit(queue, {VK_STRUCTURE_TYPE_SUBMIT_INFO_2, nullptr, 0, uint32_t(waits.size()), waits.data(), 1,
                            &buffer, 1, &signal});
    }

    const Scope copy{VK_PIPELINE_STAGE_2_COPY_BIT, VK_ACCESS_2_TRANSFER_WRITE_BIT};
    const Scope vertex_input{VK_PIPELINE_STAGE_2_VERTEX_ATTRIBUTE_INPUT_BIT, VK_ACCESS_2_VERTEX_ATTRIBUTE_READ_BIT};
    const Scope sample{VK_PIPELINE_STAGE_2_FRAGMENT_SHADER_BIT, VK_ACCESS_2_SHADER_SAMPLED_READ_BIT};
    const Scope paint{color_output, VK_ACCESS_2_COLOR_ATTACHMENT_WRITE_BIT};

    const uint64_t frame_number = 42;
    const VkQueue graphics = made_up<VkQueue>(), transfer = made_up<VkQueue>();
    const VkSemaphore uploads = made_up<VkSemaphore>(), acquired = made_up<VkSemaphore>(),
                      rendered = made_up<VkSemaphore>();
    const VkBuffer vertices = made_up<VkBuffer>();
    const VkImage shadow_map = made_up<VkImage>(), screen = made_up<VkImage>();
};

int main(int count, char** arguments) {
    if (count < 3) {
        std::cerr << "usage: dump_frame GRAPH PLAN [--with-bug]\n";
        return 2;
    }
    Renderer renderer;
    renderer.render(count > 3 && std::string(arguments[3]) == "--with-bug");
    if (renderer.dump.write(arguments[1], arguments[2])) return 0;
    std::cerr << renderer.dump.error() << '\n';
    return 1;
}

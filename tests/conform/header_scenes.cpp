// Frames that exercise syncproof.hpp. The argument names one; it is written to graph.json and plan.json.
#include <syncproof.hpp>

#include <functional>
#include <iostream>

using Semaphores = std::vector<VkSemaphoreSubmitInfo>;
constexpr VkPipelineStageFlags2 all = VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT, copy = VK_PIPELINE_STAGE_2_COPY_BIT;
constexpr VkAccessFlags2 reads = VK_ACCESS_2_TRANSFER_READ_BIT, writes = VK_ACCESS_2_TRANSFER_WRITE_BIT;

const auto one = (VkQueue)1, two = (VkQueue)2, three = (VkQueue)3;
const auto data = (VkBuffer)1, other = (VkBuffer)2;
const auto timeline = (VkSemaphore)1, binary = (VkSemaphore)2;
const auto commands = (VkCommandBuffer)1, secondary = (VkCommandBuffer)2;
syncproof::Frame frame("a \"name\"\\\n\xc3\xa9");

VkSemaphoreSubmitInfo at(VkSemaphore semaphore, uint64_t value, VkPipelineStageFlags2 stages = all) {
    return {VK_STRUCTURE_TYPE_SEMAPHORE_SUBMIT_INFO, nullptr, semaphore, value, stages, 0};
}

void submit(VkQueue queue, const char* task, const Semaphores& waits, const Semaphores& signals) {
    if (task) frame.record(commands, task);
    const VkCommandBufferSubmitInfo buffer{VK_STRUCTURE_TYPE_COMMAND_BUFFER_SUBMIT_INFO, nullptr, commands, 0};
    frame.submit(queue, {VK_STRUCTURE_TYPE_SUBMIT_INFO_2, nullptr, 0, uint32_t(waits.size()), waits.data(), 1, &buffer,
                         uint32_t(signals.size()), signals.data()});
    frame.begin(commands);  // the next submission uses it again
}

void across(const Semaphores& signals, const Semaphores& waits) {
    submit(one, "write", {}, signals);
    submit(two, "read", waits, {});
}

void within(VkBuffer buffer, VkDeviceSize size, uint32_t to_family = VK_QUEUE_FAMILY_IGNORED) {
    const VkBufferMemoryBarrier2 barrier{VK_STRUCTURE_TYPE_BUFFER_MEMORY_BARRIER_2, nullptr, copy, writes, copy, reads,
                                         VK_QUEUE_FAMILY_IGNORED, to_family, buffer, 0, size};
    frame.record(commands, "write");
    frame.barrier(secondary, {VK_STRUCTURE_TYPE_DEPENDENCY_INFO, nullptr, 0, 0, nullptr, 1, &barrier, 0, nullptr});
    frame.execute(commands, secondary);
    submit(one, "read", {}, {});
}

void aliased(VkDeviceSize offset) {
    frame.bind("data", (VkDeviceMemory)1, 0, 256);
    frame.bind("other", (VkDeviceMemory)1, offset, 256);
    frame.task("scribble", {syncproof::buffer_use(other, copy, writes).partial()});
    frame.record(commands, "scribble");
    within(data, VK_WHOLE_SIZE);
}

// The third queue signals a higher value than the writer's, after these waits.
void relayed(const Semaphores& waits, VkPipelineStageFlags2 stages = all) {
    submit(one, "write", {}, {at(timeline, 101), at(binary, 0)});
    submit(three, nullptr, waits, {at(timeline, 102, stages)});
    submit(two, "read", {at(timeline, 101)}, {});
}

void drawn(VkAccessFlags2 access, VkPipelineStageFlags2 waiting) {
    const auto stages = VK_PIPELINE_STAGE_2_DRAW_INDIRECT_BIT | VK_PIPELINE_STAGE_2_VERTEX_SHADER_BIT;
    frame.task("draw", {syncproof::buffer_use(data, stages, access)});
    submit(one, "write", {}, {at(timeline, 101)});
    submit(three, "draw", {at(timeline, 101, waiting)}, {});
    submit(two, "read", {at(timeline, 101)}, {});
}
constexpr auto both_reads = VK_ACCESS_2_INDIRECT_COMMAND_READ_BIT | VK_ACCESS_2_SHADER_STORAGE_READ_BIT;

void planar(VkImageAspectFlags planes) {
    VkImageCreateInfo info{};
    info.format = VK_FORMAT_G8_B8R8_2PLANE_420_UNORM;
    info.extent = {4, 4, 1};
    info.mipLevels = info.arrayLayers = 1;
    frame.image((VkImage)1, "video", info, syncproof::imported(0, VK_IMAGE_LAYOUT_GENERAL));
    frame.task("show", {syncproof::image_use((VkImage)1, copy, reads, VK_IMAGE_LAYOUT_GENERAL, {planes, 0, 1, 0, 1})});
    frame.record(commands, "show");
    within(data, VK_WHOLE_SIZE);
}

const std::map<std::string, std::function<void()>> scenes{
    {"timeline", [] { across({at(timeline, 105)}, {at(timeline, 103)}); }},
    {"value of an earlier frame", [] { across({at(timeline, 101)}, {at(timeline, 100)}); }},
    {"value never signalled", [] { across({at(timeline, 101)}, {at(timeline, 102)}); }},
    {"wait before signal",
     [] { submit(two, "read", {at(timeline, 101)}, {}), submit(one, "write", {}, {at(timeline, 101)}); }},
    {"binary", [] { across({at(binary, 7)}, {at(binary, 9)}); }},
    {"binary of an earlier frame", [] { frame.binary(binary, true), across({}, {at(binary, 0)}); }},
    {"wait in no stage", [] { across({at(binary, 0)}, {at(binary, 0, 0)}); }},
    {"the wide one of two signals", [] { across({at(binary, 0, 0), at(timeline, 101)}, {at(timeline, 101)}); }},
    {"the narrow one of two signals", [] { across({at(binary, 0, 0), at(timeline, 101)}, {at(binary, 0)}); }},
    {"barrier", [] { within(data, VK_WHOLE_SIZE); }},
    {"short barrier", [] { within(data, 252); }},
    {"neighbours", [] { aliased(256); }},
    {"aliases", [] { aliased(128); }},
    {"undeclared buffer", [] { within((VkBuffer)9, 4); }},
    {"undeclared semaphore", [] { across({at((VkSemaphore)9, 1)}, {}); }},
    {"external family", [] { within(data, 4, VK_QUEUE_FAMILY_EXTERNAL); }},
    {"binary never signalled", [] { across({}, {at(binary, 0)}); }},
    {"binary signalled twice", [] { across({at(binary, 0), at(binary, 0)}, {}); }},
    {"falling value", [] { submit(one, nullptr, {}, {at(timeline, 102)}), across({at(timeline, 101)}, {}); }},
    {"twice in a batch", [] { across({at(timeline, 101), at(timeline, 102)}, {at(timeline, 102)}); }},
    {"two queues signal", [] { relayed({}); }},
    {"two queues signal in turn", [] { relayed({at(timeline, 101, copy)}); }},
    {"two queues signal in turn, by another semaphore", [] { relayed({at(binary, 0)}, copy); }},
    {"two queues signal in other stages", [] { relayed({at(binary, 0, copy)}, VK_PIPELINE_STAGE_2_CLEAR_BIT); }},
    {"binary behind a later timeline",
     [] {
         submit(three, nullptr, {at(timeline, 101)}, {at(binary, 0)});
         submit(two, "read", {at(binary, 0)}, {});
         submit(one, "write", {}, {at(timeline, 101)});
     }},
    {"the narrow signal listed last", [] { across({at(timeline, 101), at(binary, 0, 0)}, {at(binary, 0)}); }},
    {"two narrow signals", [] { across({at(timeline, 101, copy), at(binary, 0, 0)}, {at(binary, 0)}); }},
    {"two stages", [] { drawn(both_reads, all); }},
    {"two stages, one waiting", [] { drawn(both_reads, VK_PIPELINE_STAGE_2_VERTEX_SHADER_BIT); }},
    {"idle stage", [] { drawn(VK_ACCESS_2_INDIRECT_COMMAND_READ_BIT, all); }},
    {"stray access", [] { drawn(both_reads | reads, all); }},
    {"both planes", [] { planar(VK_IMAGE_ASPECT_PLANE_0_BIT | VK_IMAGE_ASPECT_PLANE_1_BIT); }},
    {"one plane", [] { planar(VK_IMAGE_ASPECT_PLANE_1_BIT); }},
    {"unknown stage", [] { across({at(binary, 0, 1ull << 63)}, {}); }},
};

int main(int, char** arguments) {
    frame.queue(one, "one", 0, VK_QUEUE_GRAPHICS_BIT);
    frame.queue(two, "two", 0, VK_QUEUE_GRAPHICS_BIT);
    frame.queue(three, "three", 0, VK_QUEUE_GRAPHICS_BIT);
    frame.timeline(timeline, 100);
    frame.binary(binary);
    VkBufferCreateInfo info{};
    info.size = 256;
    frame.buffer(data, "data", info, syncproof::imported(0));
    frame.buffer(other, "other", info);
    frame.task("write", {syncproof::buffer_use(data, copy, writes)});
    frame.task("read", {syncproof::buffer_use(data, copy, reads)});
    scenes.at(arguments[1])();
    if (frame.write("graph.json", "plan.json")) return 0;
    std::cerr << frame.error();
    return 1;
}

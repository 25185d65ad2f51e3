// syncproof.hpp: writes the frame that an engine really records as a graph and a plan, for `syncproof check`.
//
//     syncproof::Frame frame("my frame");
//     frame.queue(queue, "gfx0", family, queueFlags);
//     frame.buffer(buffer, "data", bufferCreateInfo);
//     frame.task("fill", {syncproof::buffer_use(buffer, stages, access)});
//     frame.record(commandBuffer, "fill");           // beside the task's own commands
//     frame.barrier(commandBuffer, dependencyInfo);  // beside vkCmdPipelineBarrier2
//     frame.submit(queue, submitInfo);               // beside vkQueueSubmit2
//     if (!frame.write("graph.json", "plan.json")) puts(frame.error().c_str());
//
// It needs C++17 and the headers of Vulkan 1.3. It calls no Vulkan function, uses handles only as names, and throws
// nothing: the first mistake is kept for `error`, and makes `write` fail. Any thread may call any method.
#pragma once

#include <vulkan/vulkan_core.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace syncproof {

// Where a resource's contents come from, and where the frame must leave them.
struct Life {
    const char* lifetime = "transient";  // or "persistent", or "imported"
    VkImageLayout initial_layout = VK_IMAGE_LAYOUT_UNDEFINED;
    uint32_t initial_family = 0;
    std::optional<VkImageLayout> final_layout = {};
    std::optional<uint32_t> final_family = {};
};

// A resource whose contents are valid and idle when the frame starts, such as one that an earlier frame wrote.
inline Life imported(uint32_t family, VkImageLayout layout = VK_IMAGE_LAYOUT_UNDEFINED) {
    return {"imported", layout, family};
}

// What a task does to a range. Make one with `buffer_use` or `image_use`.
struct Use {
    VkPipelineStageFlags2 stages;
    VkAccessFlags2 access;
    VkBuffer buffer;
    VkDeviceSize offset, size;
    VkImage image;
    VkImageLayout layout;
    VkImageSubresourceRange range;
    bool is_partial = false, is_concurrent = false;

    // The write may leave some of its range untouched, so the earlier contents are still needed.
    Use partial() const { Use use = *this; use.is_partial = true; return use; }
    // It needs no order against other concurrent uses of the same stage and access.
    Use concurrent() const { Use use = *this; use.is_concurrent = true; return use; }
};

inline Use buffer_use(VkBuffer buffer, VkPipelineStageFlags2 stages, VkAccessFlags2 access, VkDeviceSize offset = 0,
                      VkDeviceSize size = VK_WHOLE_SIZE) {
    return {stages, access, buffer, offset, size, VK_NULL_HANDLE, VK_IMAGE_LAYOUT_UNDEFINED, {}};
}

// `layout` is the one that the command or the descriptor names. An aspect mask of 0 means every aspect.
inline Use image_use(VkImage image, VkPipelineStageFlags2 stages, VkAccessFlags2 access, VkImageLayout layout,
                     VkImageSubresourceRange range = {0, 0, VK_REMAINING_MIP_LEVELS, 0, VK_REMAINING_ARRAY_LAYERS}) {
    return {stages, access, VK_NULL_HANDLE, 0, 0, image, layout, range};
}

namespace detail {

using Json = std::string;
using Names = std::map<uint64_t, const char*>;
inline const Names& stage_names();
inline const Names& access_names();
inline const Names& layout_names();
inline const Names& format_names();
inline const std::map<uint64_t, uint64_t>& stage_accesses();

inline Json text(const std::string& value) {
    Json json = "\"";
    for (unsigned char letter : value) {
        char escape[7];
        std::snprintf(escape, sizeof escape, "\\u%04x", letter);
        json += letter < 0x20 || letter == '"' || letter == '\\' ? escape : std::string(1, char(letter));
    }
    return json + '"';
}

inline Json number(uint64_t value) { return std::to_string(value); }

inline Json list(const std::vector<Json>& items, const char* separator = ", ") {
    Json json;
    for (const Json& item : items) json += (json.empty() ? "" : separator) + item;
    return '[' + json + ']';
}

// A field whose value is empty is left out.
inline Json object(const std::vector<std::pair<const char*, Json>>& fields) {
    Json json;
    for (const auto& [name, value] : fields)
        if (!value.empty()) json += (json.empty() ? "" : ", ") + text(name) + ": " + value;
    return '{' + json + '}';
}

inline Json when(bool condition, Json value) { return condition ? value : Json(); }

inline Json range(uint64_t first, uint64_t count, uint64_t to_the_end) {
    return list({number(first), count == to_the_end ? "null" : number(count)});
}

inline Json capabilities(VkQueueFlags flags) {
    std::vector<Json> names;
    if (flags & VK_QUEUE_GRAPHICS_BIT) names.push_back(text("graphics"));
    if (flags & VK_QUEUE_COMPUTE_BIT) names.push_back(text("compute"));
    if (flags & VK_QUEUE_TRANSFER_BIT) names.push_back(text("transfer"));
    return list(names);
}

inline Json aspects(VkImageAspectFlags flags) {
    const VkImageAspectFlags depth_stencil = VK_IMAGE_ASPECT_DEPTH_BIT | VK_IMAGE_ASPECT_STENCIL_BIT;
    std::vector<Json> names;
    if (flags & ~depth_stencil) names.push_back(text("COLOR"));  // the planes of an image count as one colour aspect
    if (flags & VK_IMAGE_ASPECT_DEPTH_BIT) names.push_back(text("DEPTH"));
    if (flags & VK_IMAGE_ASPECT_STENCIL_BIT) names.push_back(text("STENCIL"));
    return when(flags, list(names));
}

}  // namespace detail

class Frame {
public:
    explicit Frame(std::string name = "") : name_(std::move(name)) {}

    // ---- Declare each object before a task, a barrier or a submission names it.

    // The first queue with graphics is the one that presents.
    void queue(VkQueue handle, const std::string& id, uint32_t family, VkQueueFlags flags) {
        Lock lock(mutex_);
        declare(queue_ids_, handle, id);
        queues_.push_back(detail::object(
            {{"id", detail::text(id)}, {"family", detail::number(family)}, {"caps", detail::capabilities(flags)}}));
    }

    // `reached` is the highest value that work before this frame signals. Waits up to it are taken as met.
    void timeline(VkSemaphore handle, uint64_t reached) {
        Lock lock(mutex_);
        semaphores_[handle] = {Semaphore::Timeline, reached};
    }

    // `signalled`: work before this frame signals it, so that the first wait is taken as met.
    void binary(VkSemaphore handle, bool signalled = false) {
        Lock lock(mutex_);
        semaphores_[handle] = {Semaphore::Binary, signalled};
    }

    void buffer(VkBuffer handle, const std::string& id, const VkBufferCreateInfo& info, const Life& life = {}) {
        Lock lock(mutex_);
        declare(buffer_ids_, handle, id);
        add_resource(id, {{"kind", detail::text("buffer")}, {"size", detail::number(info.size)}}, info.sharingMode,
                     life);
    }

    void image(VkImage handle, const std::string& id, const VkImageCreateInfo& info, const Life& life = {}) {
        using namespace detail;
        Lock lock(mutex_);
        declare(image_ids_, handle, id);
        const Json format = name_of(format_names(), info.format);
        if (const size_t at = format.find("PLANE_"); at != Json::npos)
            planes_[handle] = ((1u << (format[at - 1] - '0')) - 1) * VK_IMAGE_ASPECT_PLANE_0_BIT;
        const Json extent = list({number(info.extent.width), number(info.extent.height), number(info.extent.depth)});
        add_resource(id,
                     {{"kind", text("image")}, {"format", format}, {"extent", extent},
                      {"mips", number(info.mipLevels)}, {"layers", number(info.arrayLayers)}},
                     info.sharingMode, life);
    }

    // The image that vkAcquireNextImageKHR gave, the semaphore that it signals, and the one that presenting waits for.
    void swapchain(VkImage handle, const std::string& id, const VkSwapchainCreateInfoKHR& swapchain,
                   VkSemaphore acquired, VkSemaphore rendered, VkImageLayout layout = VK_IMAGE_LAYOUT_UNDEFINED) {
        Lock lock(mutex_);
        VkImageCreateInfo info{};
        info.format = swapchain.imageFormat;
        info.extent = {swapchain.imageExtent.width, swapchain.imageExtent.height, 1};
        info.mipLevels = 1;
        info.arrayLayers = swapchain.imageArrayLayers;
        info.sharingMode = swapchain.imageSharingMode;
        image(handle, id, info, {"swapchain", layout});
        semaphores_[acquired] = {Semaphore::Acquired, 0, id};
        semaphores_[rendered] = {Semaphore::Rendered, 0, id};
    }

    // Needed only for resources that may share memory. `size` is that of VkMemoryRequirements.
    void bind(const std::string& resource, VkDeviceMemory memory, VkDeviceSize offset, VkDeviceSize size) {
        using namespace detail;
        Lock lock(mutex_);
        const size_t heap = heaps_.try_emplace(memory, heaps_.size()).first->second;
        memory_.push_back(object({{"resource", text(resource)},
                                  {"heap", number(heap)},
                                  {"offset", number(offset)},
                                  {"size", number(size)}}));
    }

    // Declare tasks in the order that defines the frame's result, whatever order they are recorded in.
    void task(const std::string& id, const std::vector<Use>& uses, const std::vector<std::string>& after = {}) {
        using namespace detail;
        Lock lock(mutex_);
        std::vector<Json> entries, earlier;
        for (const Use& use : uses) {
            if (!use.stages) fail("a use of the task " + id + " names no stage");
            VkAccessFlags2 made = 0;
            for (VkPipelineStageFlags2 stage = 1; stage; stage <<= 1) {
                if (!(use.stages & stage)) continue;
                Use share = use;  // each stage takes the accesses that it can make
                share.access &= stage_accesses().count(stage) ? stage_accesses().at(stage) : 0;
                entries.push_back(use_in(stage, share));
                if (!share.access) fail("a use of the task " + id + " names a stage that makes none of its accesses");
                made |= share.access;
            }
            if (made != use.access) fail("a use of the task " + id + " names an access that none of its stages makes");
        }
        for (const std::string& other : after) earlier.push_back(text(other));
        tasks_.push_back(object(
            {{"id", text(id)}, {"after", when(!after.empty(), list(earlier))}, {"uses", list(entries, ",\n  ")}}));
    }

    // ---- Mirror what is recorded and submitted.

    // Beside vkBeginCommandBuffer. Needed only where one frame records a command buffer more than once.
    void begin(VkCommandBuffer commands) {
        Lock lock(mutex_);
        recordings_[commands].clear();
    }

    void record(VkCommandBuffer commands, const std::string& task) {
        Lock lock(mutex_);
        recordings_[commands].push_back(detail::object({{"task", detail::text(task)}}));
    }

    // Beside vkCmdPipelineBarrier2.
    void barrier(VkCommandBuffer commands, const VkDependencyInfo& info) {
        using namespace detail;
        Lock lock(mutex_);
        if (info.dependencyFlags & ~VkDependencyFlags(VK_DEPENDENCY_BY_REGION_BIT))
            fail("the model knows no dependency flag but VK_DEPENDENCY_BY_REGION_BIT");
        std::vector<Json> entries;
        for (uint32_t n = 0; n < info.memoryBarrierCount; ++n) entries.push_back(entry({}, info.pMemoryBarriers[n]));
        for (uint32_t n = 0; n < info.bufferMemoryBarrierCount; ++n) {
            const VkBufferMemoryBarrier2& barrier = info.pBufferMemoryBarriers[n];
            entries.push_back(
                entry(with_families(part(barrier.buffer, barrier.offset, barrier.size), barrier), barrier));
        }
        for (uint32_t n = 0; n < info.imageMemoryBarrierCount; ++n) {
            const VkImageMemoryBarrier2& barrier = info.pImageMemoryBarriers[n];
            if (!barrier.subresourceRange.aspectMask) fail("an image barrier names no aspect");
            Fields fields = with_families(part(barrier.image, barrier.subresourceRange), barrier);
            fields.push_back({"old_layout", name_of(layout_names(), barrier.oldLayout)});
            fields.push_back({"new_layout", name_of(layout_names(), barrier.newLayout)});
            entries.push_back(entry(fields, barrier));
        }
        recordings_[commands].push_back(object({{"barriers", list(entries, ",\n   ")}}));
    }

    // Beside vkCmdExecuteCommands.
    void execute(VkCommandBuffer primary, VkCommandBuffer secondary) {
        Lock lock(mutex_);
        append(recordings_[primary], secondary);
    }

    // Beside vkQueueSubmit2, once for each VkSubmitInfo2.
    void submit(VkQueue queue, const VkSubmitInfo2& info) {
        Lock lock(mutex_);
        packets_.push_back({id_of(queue_ids_, queue, "queue")});
        for (uint32_t n = 0; n < info.waitSemaphoreInfoCount; ++n) add_wait(info.pWaitSemaphoreInfos[n]);
        for (uint32_t n = 0; n < info.commandBufferInfoCount; ++n)
            append(packets_.back().commands, info.pCommandBufferInfos[n].commandBuffer);
        add_signals({info.pSignalSemaphoreInfos, info.pSignalSemaphoreInfos + info.signalSemaphoreInfoCount});
    }

    // ---- The documents.

    std::string graph() const {
        using namespace detail;
        Lock lock(mutex_);
        return object({{"format", text("syncproof.graph/1")}, {"name", text(name_)},
                       {"resources", list(resources_, ",\n ")}, {"tasks", list(tasks_, ",\n ")}}) + '\n';
    }

    std::string plan() const {
        using namespace detail;
        Lock lock(mutex_);
        std::vector<Json> packets;
        for (const Packet& packet : packets_) {
            std::vector<Json> waits;
            for (const Wait& wait : packet.waits) waits.push_back(wait_of(packet, wait));
            packets.push_back(object({{"queue", text(packet.queue)}, {"waits", list(waits)}, {"signal", packet.signal},
                                      {"acquires", when(!packet.acquires.empty(), list(packet.acquires))},
                                      {"presents", when(!packet.presents.empty(), list(packet.presents))},
                                      {"commands", list(packet.commands, ",\n  ")}}));
        }
        return object({{"format", text("syncproof.plan/1")},
                       {"queues", list(queues_, ",\n ")},
                       {"packets", list(packets, ",\n ")},
                       {"memory", when(!memory_.empty(), list(memory_, ",\n "))}}) +
               '\n';
    }

    // False if a call was mistaken or a file cannot be written; `error` then says why.
    [[nodiscard]] bool write(const std::filesystem::path& graph_path, const std::filesystem::path& plan_path) {
        Lock lock(mutex_);
        for (const auto& entry : semaphores_) require_signals_in_order(entry.second);
        return error_.empty() && write_whole(graph_path, graph()) && write_whole(plan_path, plan());
    }

    std::string error() const {
        Lock lock(mutex_);
        return error_;
    }

private:
    using Json = detail::Json;
    using Fields = std::vector<std::pair<const char*, Json>>;
    using Lock = std::lock_guard<std::recursive_mutex>;

    // A plan has one timeline for each queue, so each real signal becomes the next value on its queue's timeline.
    struct Point {
        std::string queue;
        uint64_t value;
        size_t packet = 0;
    };
    struct Semaphore {
        enum Kind { Timeline, Binary, Acquired, Rendered } kind = Binary;
        uint64_t reached = 0;
        std::string image = {};
        std::map<uint64_t, Point> signals = {};  // by real value; a binary semaphore's count 1, 2, 3
        uint64_t waits = 0;                      // the nth wait of a binary semaphore is for its nth signal
    };
    struct Wait {
        VkSemaphore semaphore;
        uint64_t value;
        Json stages;
        VkPipelineStageFlags2 bits;
    };
    struct Packet {
        std::string queue;
        std::vector<Wait> waits = {};
        std::vector<Json> commands = {}, acquires = {}, presents = {};
        Json signal = {};
        VkPipelineStageFlags2 signal_bits = 0;
    };
    static constexpr VkPipelineStageFlags2 all_ = VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT;
    static constexpr VkPipelineStageFlags2 all_before_ = all_ | VK_PIPELINE_STAGE_2_BOTTOM_OF_PIPE_BIT;
    static constexpr VkPipelineStageFlags2 all_after_ = all_ | VK_PIPELINE_STAGE_2_TOP_OF_PIPE_BIT;

    void add_wait(const VkSemaphoreSubmitInfo& info) {
        Semaphore& semaphore = semaphore_of(info.semaphore);
        const Json stages = mask(detail::stage_names(), info.stageMask);
        if (semaphore.kind == Semaphore::Acquired)
            return packets_.back().acquires.push_back(swapchain_operation(semaphore, stages));
        const uint64_t value = semaphore.kind == Semaphore::Timeline ? info.value : ++semaphore.waits;
        if (semaphore.kind != Semaphore::Timeline && value > semaphore.reached + semaphore.signals.size())
            fail("a binary semaphore is waited for before its signal is submitted");
        if (value <= semaphore.reached) return;
        packets_.back().waits.push_back({info.semaphore, value, stages, info.stageMask});
        const Point* signal = signal_for(packets_.back().waits.back());
        if (semaphore.kind != Semaphore::Timeline && signal && behind(signal->packet, false).count(SIZE_MAX))
            fail("a binary semaphore is waited for before the signals that its own depends on are submitted");
    }

    // The signals of a batch have no order, and those of a plan have. The widest go last, where that adds nothing.
    void add_signals(std::vector<VkSemaphoreSubmitInfo> signals) {
        const auto rank = [&](const VkSemaphoreSubmitInfo& info) {
            return semaphore_of(info.semaphore).kind == Semaphore::Rendered ? 0 : info.stageMask & all_before_ ? 2 : 1;
        };
        std::stable_sort(signals.begin(), signals.end(), [&](auto& a, auto& b) { return rank(a) < rank(b); });
        std::set<VkSemaphore> signalled;
        std::set<VkPipelineStageFlags2> narrow;
        for (const VkSemaphoreSubmitInfo& info : signals) {
            if (!signalled.insert(info.semaphore).second) fail("one batch signals a semaphore twice");
            if (rank(info) == 1) narrow.insert(info.stageMask);
            add_signal(info);
        }
        if (narrow.size() > 1) fail("a plan cannot hold a batch whose signals are limited to different stages");
    }

    void add_signal(const VkSemaphoreSubmitInfo& info) {
        Semaphore& semaphore = semaphore_of(info.semaphore);
        const Json stages = mask(detail::stage_names(), info.stageMask);
        if (semaphore.kind == Semaphore::Rendered)
            return packets_.back().presents.push_back(swapchain_operation(semaphore, stages));
        // A packet has one signal. A further one goes in an empty packet, where it covers the same earlier work.
        if (!packets_.back().signal.empty()) packets_.push_back({packets_.back().queue});
        Packet& packet = packets_.back();
        const Point point{packet.queue, ++signal_counts_[packet.queue], packets_.size() - 1};
        packet.signal_bits = info.stageMask;
        packet.signal = detail::object({{"value", detail::number(point.value)}, {"stages", stages}});

        const bool timeline = semaphore.kind == Semaphore::Timeline;
        const uint64_t value = timeline ? info.value : semaphore.reached + semaphore.signals.size() + 1;
        if (!timeline && value > semaphore.waits + 1)
            fail("a binary semaphore is signalled twice with no wait between");
        bool rises = value > semaphore.reached && !semaphore.signals.count(value);
        for (auto later = semaphore.signals.upper_bound(value); later != semaphore.signals.end(); ++later)
            rises = rises && later->second.queue != packet.queue;
        if (!rises) fail("the signal of value " + std::to_string(value) + " on " + packet.queue + " does not rise");
        semaphore.signals.emplace(value, point);
    }

    // Only the first signal that reaches the value can be relied on.
    const Point* signal_for(const Wait& wait) const {
        const auto& signals = semaphores_.at(wait.semaphore).signals;
        const auto first = signals.lower_bound(wait.value);
        return first == signals.end() ? nullptr : &first->second;
    }

    // The packets whose signals that of `last` follows; SIZE_MAX stands for one that is not submitted.
    // With `surely`, a wait counts only where its stages meet those of a signal that comes after it.
    std::set<size_t> behind(size_t last, bool surely) const {
        std::set<size_t> found;
        for (std::vector<size_t> open{last}; !open.empty();) {
            const size_t from = open.back();
            open.pop_back();
            if (from == SIZE_MAX) continue;
            VkPipelineStageFlags2 later = 0;
            for (size_t n = from + 1; n-- > 0;) {
                if (packets_[n].queue != packets_[from].queue) continue;
                found.insert(n);
                later |= packets_[n].signal_bits;
                for (const Wait& wait : packets_[n].waits) {
                    const bool meets = (wait.bits & later) || (wait.bits && later & all_before_) ||
                                       (later && wait.bits & all_after_);
                    const size_t source = signal_for(wait) ? signal_for(wait)->packet : SIZE_MAX;
                    if ((meets || !surely) && found.insert(source).second) open.push_back(source);
                }
            }
        }
        return found;
    }

    // Otherwise a higher value could come first, and meet a wait that the plan gives to the lower one.
    void require_signals_in_order(const Semaphore& semaphore) {
        const Point* lower = nullptr;
        for (const auto& entry : semaphore.signals) {
            const Point& higher = entry.second;
            if (lower && lower->queue != higher.queue && !behind(higher.packet, true).count(lower->packet))
                fail(lower->queue + " and " + higher.queue + " signal one semaphore, and no wait orders the two");
            lower = &higher;
        }
    }

    // If no signal reaches the value, `check` reports the wait.
    Json wait_of(const Packet& packet, const Wait& wait) const {
        const Point point = signal_for(wait) ? *signal_for(wait) : Point{packet.queue, packets_.size() + 1};
        return detail::object(
            {{"queue", detail::text(point.queue)}, {"value", detail::number(point.value)}, {"stages", wait.stages}});
    }

    static Json swapchain_operation(const Semaphore& semaphore, const Json& stages) {
        return detail::object({{"resource", detail::text(semaphore.image)}, {"stages", stages}});
    }

    void add_resource(const std::string& id, Fields fields, VkSharingMode sharing, const Life& life) {
        using namespace detail;
        const std::string lifetime = life.lifetime;
        const bool has_layout = fields.front().second == text("image");
        const Json initial = object({{"layout", when(has_layout, name_of(layout_names(), life.initial_layout))},
                                     {"family", when(lifetime == "imported", number(life.initial_family))}});
        const Json final = object({{"layout", life.final_layout ? name_of(layout_names(), *life.final_layout) : ""},
                                   {"family", life.final_family ? number(*life.final_family) : ""}});
        fields.insert(fields.begin(), {"id", text(id)});
        fields.push_back({"lifetime", text(lifetime)});
        fields.push_back({"sharing", when(sharing == VK_SHARING_MODE_CONCURRENT, text("concurrent"))});
        fields.push_back({"initial", when(lifetime == "imported" || lifetime == "swapchain", initial)});
        fields.push_back({"final", when(life.final_layout || life.final_family, final)});
        resources_.push_back(object(fields));
    }

    Json use_in(VkPipelineStageFlags2 stage, const Use& use) {
        using namespace detail;
        Fields fields = use.image ? part(use.image, use.range) : part(use.buffer, use.offset, use.size);
        fields.push_back({"stage", name_of(stage_names(), stage)});
        fields.push_back({"access", mask(access_names(), use.access)});
        fields.push_back({"layout", use.image ? name_of(layout_names(), use.layout) : ""});
        fields.push_back({"partial", when(use.is_partial, "true")});
        fields.push_back({"concurrent", when(use.is_concurrent, "true")});
        return object(fields);
    }

    Fields part(VkBuffer buffer, VkDeviceSize offset, VkDeviceSize size) {
        return {{"resource", detail::text(id_of(buffer_ids_, buffer, "buffer"))},
                {"bytes", detail::range(offset, size, VK_WHOLE_SIZE)}};
    }

    Fields part(VkImage image, const VkImageSubresourceRange& range) {
        const VkImageAspectFlags planes = range.aspectMask & planes_[image];
        if (planes && planes != planes_[image]) fail("a plan cannot name some planes of an image without the others");
        return {{"resource", detail::text(id_of(image_ids_, image, "image"))},
                {"mips", detail::range(range.baseMipLevel, range.levelCount, VK_REMAINING_MIP_LEVELS)},
                {"layers", detail::range(range.baseArrayLayer, range.layerCount, VK_REMAINING_ARRAY_LAYERS)},
                {"aspects", detail::aspects(range.aspectMask)}};
    }

    template <class Barrier>
    Fields with_families(Fields fields, const Barrier& barrier) {
        if (barrier.srcQueueFamilyIndex == barrier.dstQueueFamilyIndex) return fields;
        for (const auto& [field, family] : {std::pair{"src_family", barrier.srcQueueFamilyIndex},
                                            std::pair{"dst_family", barrier.dstQueueFamilyIndex}}) {
            if (family == VK_QUEUE_FAMILY_EXTERNAL || family == VK_QUEUE_FAMILY_FOREIGN_EXT)
                fail("the model has no external queue families");
            if (family != VK_QUEUE_FAMILY_IGNORED) fields.push_back({field, detail::number(family)});
        }
        return fields;
    }

    template <class Barrier>
    Json entry(Fields fields, const Barrier& barrier) {
        fields.push_back({"src_stages", mask(detail::stage_names(), barrier.srcStageMask)});
        fields.push_back({"src_access", mask(detail::access_names(), barrier.srcAccessMask)});
        fields.push_back({"dst_stages", mask(detail::stage_names(), barrier.dstStageMask)});
        fields.push_back({"dst_access", mask(detail::access_names(), barrier.dstAccessMask)});
        return detail::object(fields);
    }

    Json mask(const detail::Names& names, uint64_t bits) {
        std::vector<Json> named;
        for (uint64_t bit = 1; bit; bit <<= 1)
            if (bits & bit) named.push_back(name_of(names, bit));
        return bits ? detail::list(named) : detail::list({detail::text("NONE")});
    }

    Json name_of(const detail::Names& names, uint64_t value) {
        const auto found = names.find(value);
        if (found == names.end()) fail("no stage, access, layout or format has the value " + std::to_string(value));
        return detail::text(found == names.end() ? "?" : found->second);
    }

    void append(std::vector<Json>& commands, VkCommandBuffer recorded) {
        commands.insert(commands.end(), recordings_[recorded].begin(), recordings_[recorded].end());
    }

    template <class Handle>
    void declare(std::map<Handle, std::string>& ids, Handle handle, const std::string& id) {
        if (!handle) fail(id + " has a null handle");
        if (!ids.emplace(handle, id).second) fail(id + " has the same handle as " + ids[handle]);
    }

    template <class Handle>
    std::string id_of(std::map<Handle, std::string>& ids, Handle handle, const std::string& kind) {
        if (!ids.count(handle)) fail("a " + kind + " is used but was not declared with Frame::" + kind);
        return ids[handle];
    }

    Semaphore& semaphore_of(VkSemaphore handle) {
        if (!semaphores_.count(handle)) fail("a semaphore was not declared with Frame::timeline, binary or swapchain");
        return semaphores_[handle];
    }

    bool write_whole(const std::filesystem::path& path, const std::string& content) {
        const auto scratch = std::filesystem::path(path) += ".part";
        std::ofstream file(scratch, std::ios::binary);
        file << content;
        file.close();
        std::error_code failed, ignored;
        if (file) std::filesystem::rename(scratch, path, failed);
        if (!file || failed) fail("cannot write " + path.string());
        std::filesystem::remove(scratch, ignored);
        return error_.empty();
    }

    void fail(const std::string& cause) {
        if (error_.empty()) error_ = cause;
    }

    mutable std::recursive_mutex mutex_;
    std::string name_, error_;
    std::vector<Json> queues_, resources_, tasks_, memory_;
    std::vector<Packet> packets_;
    std::map<VkQueue, std::string> queue_ids_;
    std::map<VkBuffer, std::string> buffer_ids_;
    std::map<VkImage, std::string> image_ids_;
    std::map<VkImage, VkImageAspectFlags> planes_;
    std::map<VkSemaphore, Semaphore> semaphores_;
    std::map<VkDeviceMemory, size_t> heaps_;
    std::map<VkCommandBuffer, std::vector<Json>> recordings_;
    std::map<std::string, uint64_t> signal_counts_;
};

}  // namespace syncproof

// The rest is generated from Khronos' registry by scripts/generate_header_names.py.

inline const syncproof::detail::Names& syncproof::detail::stage_names() {
    static const Names names{
        {0x0,"NONE"}, {0x1,"TOP_OF_PIPE"}, {0x2,"DRAW_INDIRECT"}, {0x4,"VERTEX_INPUT"}, {0x8,"VERTEX_SHADER"},
        {0x10,"TESSELLATION_CONTROL_SHADER"}, {0x20,"TESSELLATION_EVALUATION_SHADER"}, {0x40,"GEOMETRY_SHADER"},
        {0x80,"FRAGMENT_SHADER"}, {0x100,"EARLY_FRAGMENT_TESTS"}, {0x200,"LATE_FRAGMENT_TESTS"},
        {0x400,"COLOR_ATTACHMENT_OUTPUT"}, {0x800,"COMPUTE_SHADER"}, {0x1000,"ALL_TRANSFER"}, {0x2000,"BOTTOM_OF_PIPE"},
        {0x4000,"HOST"}, {0x8000,"ALL_GRAPHICS"}, {0x10000,"ALL_COMMANDS"}, {0x20000,"COMMAND_PREPROCESS"},
        {0x40000,"CONDITIONAL_RENDERING"}, {0x80000,"TASK_SHADER"}, {0x100000,"MESH_SHADER"},
        {0x200000,"RAY_TRACING_SHADER"}, {0x400000,"FRAGMENT_SHADING_RATE_ATTACHMENT"},
        {0x800000,"FRAGMENT_DENSITY_PROCESS"}, {0x1000000,"TRANSFORM_FEEDBACK"},
        {0x2000000,"ACCELERATION_STRUCTURE_BUILD"}, {0x4000000,"VIDEO_DECODE"}, {0x8000000,"VIDEO_ENCODE"},
        {0x10000000,"ACCELERATION_STRUCTURE_COPY"}, {0x20000000,"OPTICAL_FLOW_NV"}, {0x40000000,"MICROMAP_BUILD"},
        {0x100000000,"COPY"}, {0x200000000,"RESOLVE"}, {0x400000000,"BLIT"}, {0x800000000,"CLEAR"},
        {0x1000000000,"INDEX_INPUT"}, {0x2000000000,"VERTEX_ATTRIBUTE_INPUT"},
        {0x4000000000,"PRE_RASTERIZATION_SHADERS"}, {0x8000000000,"SUBPASS_SHADER_HUAWEI"},
        {0x10000000000,"INVOCATION_MASK_HUAWEI"}, {0x20000000000,"CLUSTER_CULLING_SHADER_HUAWEI"},
        {0x40000000000,"DATA_GRAPH_ARM"}, {0x100000000000,"CONVERT_COOPERATIVE_VECTOR_MATRIX_NV"},
        {0x200000000000,"MEMORY_DECOMPRESSION"}, {0x400000000000,"COPY_INDIRECT"},
    };
    return names;
}

inline const syncproof::detail::Names& syncproof::detail::access_names() {
    static const Names names{
        {0x0,"NONE"}, {0x1,"INDIRECT_COMMAND_READ"}, {0x2,"INDEX_READ"}, {0x4,"VERTEX_ATTRIBUTE_READ"},
        {0x8,"UNIFORM_READ"}, {0x10,"INPUT_ATTACHMENT_READ"}, {0x20,"SHADER_READ"}, {0x40,"SHADER_WRITE"},
        {0x80,"COLOR_ATTACHMENT_READ"}, {0x100,"COLOR_ATTACHMENT_WRITE"}, {0x200,"DEPTH_STENCIL_ATTACHMENT_READ"},
        {0x400,"DEPTH_STENCIL_ATTACHMENT_WRITE"}, {0x800,"TRANSFER_READ"}, {0x1000,"TRANSFER_WRITE"},
        {0x2000,"HOST_READ"}, {0x4000,"HOST_WRITE"}, {0x8000,"MEMORY_READ"}, {0x10000,"MEMORY_WRITE"},
        {0x20000,"COMMAND_PREPROCESS_READ"}, {0x40000,"COMMAND_PREPROCESS_WRITE"},
        {0x80000,"COLOR_ATTACHMENT_READ_NONCOHERENT"}, {0x100000,"CONDITIONAL_RENDERING_READ"},
        {0x200000,"ACCELERATION_STRUCTURE_READ"}, {0x400000,"ACCELERATION_STRUCTURE_WRITE"},
        {0x800000,"FRAGMENT_SHADING_RATE_ATTACHMENT_READ"}, {0x1000000,"FRAGMENT_DENSITY_MAP_READ"},
        {0x2000000,"TRANSFORM_FEEDBACK_WRITE"}, {0x4000000,"TRANSFORM_FEEDBACK_COUNTER_READ"},
        {0x8000000,"TRANSFORM_FEEDBACK_COUNTER_WRITE"}, {0x100000000,"SHADER_SAMPLED_READ"},
        {0x200000000,"SHADER_STORAGE_READ"}, {0x400000000,"SHADER_STORAGE_WRITE"}, {0x800000000,"VIDEO_DECODE_READ"},
        {0x1000000000,"VIDEO_DECODE_WRITE"}, {0x2000000000,"VIDEO_ENCODE_READ"}, {0x4000000000,"VIDEO_ENCODE_WRITE"},
        {0x8000000000,"INVOCATION_MASK_READ_HUAWEI"}, {0x10000000000,"SHADER_BINDING_TABLE_READ"},
        {0x20000000000,"DESCRIPTOR_BUFFER_READ"}, {0x40000000000,"OPTICAL_FLOW_READ_NV"},
        {0x80000000000,"OPTICAL_FLOW_WRITE_NV"}, {0x100000000000,"MICROMAP_READ"}, {0x200000000000,"MICROMAP_WRITE"},
        {0x800000000000,"DATA_GRAPH_READ_ARM"}, {0x1000000000000,"DATA_GRAPH_WRITE_ARM"},
        {0x8000000000000,"SHADER_TILE_ATTACHMENT_READ_QCOM"}, {0x10000000000000,"SHADER_TILE_ATTACHMENT_WRITE_QCOM"},
        {0x80000000000000,"MEMORY_DECOMPRESSION_READ"}, {0x100000000000000,"MEMORY_DECOMPRESSION_WRITE"},
        {0x200000000000000,"SAMPLER_HEAP_READ"}, {0x400000000000000,"RESOURCE_HEAP_READ"},
    };
    return names;
}

inline const syncproof::detail::Names& syncproof::detail::layout_names() {
    static const Names names{
        {0,"UNDEFINED"}, {1,"GENERAL"}, {2,"COLOR_ATTACHMENT_OPTIMAL"}, {3,"DEPTH_STENCIL_ATTACHMENT_OPTIMAL"},
        {4,"DEPTH_STENCIL_READ_ONLY_OPTIMAL"}, {5,"SHADER_READ_ONLY_OPTIMAL"}, {6,"TRANSFER_SRC_OPTIMAL"},
        {7,"TRANSFER_DST_OPTIMAL"}, {8,"PREINITIALIZED"}, {1000001002,"PRESENT_SRC"}, {1000024000,"VIDEO_DECODE_DST"},
        {1000024001,"VIDEO_DECODE_SRC"}, {1000024002,"VIDEO_DECODE_DPB"}, {1000111000,"SHARED_PRESENT"},
        {1000117000,"DEPTH_READ_ONLY_STENCIL_ATTACHMENT_OPTIMAL"},
        {1000117001,"DEPTH_ATTACHMENT_STENCIL_READ_ONLY_OPTIMAL"},
        {1000164003,"FRAGMENT_SHADING_RATE_ATTACHMENT_OPTIMAL"}, {1000218000,"FRAGMENT_DENSITY_MAP_OPTIMAL"},
        {1000232000,"RENDERING_LOCAL_READ"}, {1000241000,"DEPTH_ATTACHMENT_OPTIMAL"},
        {1000241001,"DEPTH_READ_ONLY_OPTIMAL"}, {1000241002,"STENCIL_ATTACHMENT_OPTIMAL"},
        {1000241003,"STENCIL_READ_ONLY_OPTIMAL"}, {1000299000,"VIDEO_ENCODE_DST"}, {1000299001,"VIDEO_ENCODE_SRC"},
        {1000299002,"VIDEO_ENCODE_DPB"}, {1000314000,"READ_ONLY_OPTIMAL"}, {1000314001,"ATTACHMENT_OPTIMAL"},
        {1000339000,"ATTACHMENT_FEEDBACK_LOOP_OPTIMAL"}, {1000460000,"TENSOR_ALIASING_ARM"},
        {1000553000,"VIDEO_ENCODE_QUANTIZATION_MAP"}, {1000620000,"ZERO_INITIALIZED"},
    };
    return names;
}

inline const syncproof::detail::Names& syncproof::detail::format_names() {
    static const Names names{
        {1,"R4G4_UNORM_PACK8"}, {2,"R4G4B4A4_UNORM_PACK16"}, {3,"B4G4R4A4_UNORM_PACK16"}, {4,"R5G6B5_UNORM_PACK16"},
        {5,"B5G6R5_UNORM_PACK16"}, {6,"R5G5B5A1_UNORM_PACK16"}, {7,"B5G5R5A1_UNORM_PACK16"},
        {8,"A1R5G5B5_UNORM_PACK16"}, {9,"R8_UNORM"}, {10,"R8_SNORM"}, {11,"R8_USCALED"}, {12,"R8_SSCALED"},
        {13,"R8_UINT"}, {14,"R8_SINT"}, {15,"R8_SRGB"}, {16,"R8G8_UNORM"}, {17,"R8G8_SNORM"}, {18,"R8G8_USCALED"},
        {19,"R8G8_SSCALED"}, {20,"R8G8_UINT"}, {21,"R8G8_SINT"}, {22,"R8G8_SRGB"}, {23,"R8G8B8_UNORM"},
        {24,"R8G8B8_SNORM"}, {25,"R8G8B8_USCALED"}, {26,"R8G8B8_SSCALED"}, {27,"R8G8B8_UINT"}, {28,"R8G8B8_SINT"},
        {29,"R8G8B8_SRGB"}, {30,"B8G8R8_UNORM"}, {31,"B8G8R8_SNORM"}, {32,"B8G8R8_USCALED"}, {33,"B8G8R8_SSCALED"},
        {34,"B8G8R8_UINT"}, {35,"B8G8R8_SINT"}, {36,"B8G8R8_SRGB"}, {37,"R8G8B8A8_UNORM"}, {38,"R8G8B8A8_SNORM"},
        {39,"R8G8B8A8_USCALED"}, {40,"R8G8B8A8_SSCALED"}, {41,"R8G8B8A8_UINT"}, {42,"R8G8B8A8_SINT"},
        {43,"R8G8B8A8_SRGB"}, {44,"B8G8R8A8_UNORM"}, {45,"B8G8R8A8_SNORM"}, {46,"B8G8R8A8_USCALED"},
        {47,"B8G8R8A8_SSCALED"}, {48,"B8G8R8A8_UINT"}, {49,"B8G8R8A8_SINT"}, {50,"B8G8R8A8_SRGB"},
        {51,"A8B8G8R8_UNORM_PACK32"}, {52,"A8B8G8R8_SNORM_PACK32"}, {53,"A8B8G8R8_USCALED_PACK32"},
        {54,"A8B8G8R8_SSCALED_PACK32"}, {55,"A8B8G8R8_UINT_PACK32"}, {56,"A8B8G8R8_SINT_PACK32"},
        {57,"A8B8G8R8_SRGB_PACK32"}, {58,"A2R10G10B10_UNORM_PACK32"}, {59,"A2R10G10B10_SNORM_PACK32"},
        {60,"A2R10G10B10_USCALED_PACK32"}, {61,"A2R10G10B10_SSCALED_PACK32"}, {62,"A2R10G10B10_UINT_PACK32"},
        {63,"A2R10G10B10_SINT_PACK32"}, {64,"A2B10G10R10_UNORM_PACK32"}, {65,"A2B10G10R10_SNORM_PACK32"},
        {66,"A2B10G10R10_USCALED_PACK32"}, {67,"A2B10G10R10_SSCALED_PACK32"}, {68,"A2B10G10R10_UINT_PACK32"},
        {69,"A2B10G10R10_SINT_PACK32"}, {70,"R16_UNORM"}, {71,"R16_SNORM"}, {72,"R16_USCALED"}, {73,"R16_SSCALED"},
        {74,"R16_UINT"}, {75,"R16_SINT"}, {76,"R16_SFLOAT"}, {77,"R16G16_UNORM"}, {78,"R16G16_SNORM"},
        {79,"R16G16_USCALED"}, {80,"R16G16_SSCALED"}, {81,"R16G16_UINT"}, {82,"R16G16_SINT"}, {83,"R16G16_SFLOAT"},
        {84,"R16G16B16_UNORM"}, {85,"R16G16B16_SNORM"}, {86,"R16G16B16_USCALED"}, {87,"R16G16B16_SSCALED"},
        {88,"R16G16B16_UINT"}, {89,"R16G16B16_SINT"}, {90,"R16G16B16_SFLOAT"}, {91,"R16G16B16A16_UNORM"},
        {92,"R16G16B16A16_SNORM"}, {93,"R16G16B16A16_USCALED"}, {94,"R16G16B16A16_SSCALED"}, {95,"R16G16B16A16_UINT"},
        {96,"R16G16B16A16_SINT"}, {97,"R16G16B16A16_SFLOAT"}, {98,"R32_UINT"}, {99,"R32_SINT"}, {100,"R32_SFLOAT"},
        {101,"R32G32_UINT"}, {102,"R32G32_SINT"}, {103,"R32G32_SFLOAT"}, {104,"R32G32B32_UINT"}, {105,"R32G32B32_SINT"},
        {106,"R32G32B32_SFLOAT"}, {107,"R32G32B32A32_UINT"}, {108,"R32G32B32A32_SINT"}, {109,"R32G32B32A32_SFLOAT"},
        {110,"R64_UINT"}, {111,"R64_SINT"}, {112,"R64_SFLOAT"}, {113,"R64G64_UINT"}, {114,"R64G64_SINT"},
        {115,"R64G64_SFLOAT"}, {116,"R64G64B64_UINT"}, {117,"R64G64B64_SINT"}, {118,"R64G64B64_SFLOAT"},
        {119,"R64G64B64A64_UINT"}, {120,"R64G64B64A64_SINT"}, {121,"R64G64B64A64_SFLOAT"},
        {122,"B10G11R11_UFLOAT_PACK32"}, {123,"E5B9G9R9_UFLOAT_PACK32"}, {124,"D16_UNORM"}, {125,"X8_D24_UNORM_PACK32"},
        {126,"D32_SFLOAT"}, {127,"S8_UINT"}, {128,"D16_UNORM_S8_UINT"}, {129,"D24_UNORM_S8_UINT"},
        {130,"D32_SFLOAT_S8_UINT"}, {131,"BC1_RGB_UNORM_BLOCK"}, {132,"BC1_RGB_SRGB_BLOCK"},
        {133,"BC1_RGBA_UNORM_BLOCK"}, {134,"BC1_RGBA_SRGB_BLOCK"}, {135,"BC2_UNORM_BLOCK"}, {136,"BC2_SRGB_BLOCK"},
        {137,"BC3_UNORM_BLOCK"}, {138,"BC3_SRGB_BLOCK"}, {139,"BC4_UNORM_BLOCK"}, {140,"BC4_SNORM_BLOCK"},
        {141,"BC5_UNORM_BLOCK"}, {142,"BC5_SNORM_BLOCK"}, {143,"BC6H_UFLOAT_BLOCK"}, {144,"BC6H_SFLOAT_BLOCK"},
        {145,"BC7_UNORM_BLOCK"}, {146,"BC7_SRGB_BLOCK"}, {147,"ETC2_R8G8B8_UNORM_BLOCK"},
        {148,"ETC2_R8G8B8_SRGB_BLOCK"}, {149,"ETC2_R8G8B8A1_UNORM_BLOCK"}, {150,"ETC2_R8G8B8A1_SRGB_BLOCK"},
        {151,"ETC2_R8G8B8A8_UNORM_BLOCK"}, {152,"ETC2_R8G8B8A8_SRGB_BLOCK"}, {153,"EAC_R11_UNORM_BLOCK"},
        {154,"EAC_R11_SNORM_BLOCK"}, {155,"EAC_R11G11_UNORM_BLOCK"}, {156,"EAC_R11G11_SNORM_BLOCK"},
        {157,"ASTC_4x4_UNORM_BLOCK"}, {158,"ASTC_4x4_SRGB_BLOCK"}, {159,"ASTC_5x4_UNORM_BLOCK"},
        {160,"ASTC_5x4_SRGB_BLOCK"}, {161,"ASTC_5x5_UNORM_BLOCK"}, {162,"ASTC_5x5_SRGB_BLOCK"},
        {163,"ASTC_6x5_UNORM_BLOCK"}, {164,"ASTC_6x5_SRGB_BLOCK"}, {165,"ASTC_6x6_UNORM_BLOCK"},
        {166,"ASTC_6x6_SRGB_BLOCK"}, {167,"ASTC_8x5_UNORM_BLOCK"}, {168,"ASTC_8x5_SRGB_BLOCK"},
        {169,"ASTC_8x6_UNORM_BLOCK"}, {170,"ASTC_8x6_SRGB_BLOCK"}, {171,"ASTC_8x8_UNORM_BLOCK"},
        {172,"ASTC_8x8_SRGB_BLOCK"}, {173,"ASTC_10x5_UNORM_BLOCK"}, {174,"ASTC_10x5_SRGB_BLOCK"},
        {175,"ASTC_10x6_UNORM_BLOCK"}, {176,"ASTC_10x6_SRGB_BLOCK"}, {177,"ASTC_10x8_UNORM_BLOCK"},
        {178,"ASTC_10x8_SRGB_BLOCK"}, {179,"ASTC_10x10_UNORM_BLOCK"}, {180,"ASTC_10x10_SRGB_BLOCK"},
        {181,"ASTC_12x10_UNORM_BLOCK"}, {182,"ASTC_12x10_SRGB_BLOCK"}, {183,"ASTC_12x12_UNORM_BLOCK"},
        {184,"ASTC_12x12_SRGB_BLOCK"}, {1000054000,"PVRTC1_2BPP_UNORM_BLOCK_IMG"},
        {1000054001,"PVRTC1_4BPP_UNORM_BLOCK_IMG"}, {1000054002,"PVRTC2_2BPP_UNORM_BLOCK_IMG"},
        {1000054003,"PVRTC2_4BPP_UNORM_BLOCK_IMG"}, {1000054004,"PVRTC1_2BPP_SRGB_BLOCK_IMG"},
        {1000054005,"PVRTC1_4BPP_SRGB_BLOCK_IMG"}, {1000054006,"PVRTC2_2BPP_SRGB_BLOCK_IMG"},
        {1000054007,"PVRTC2_4BPP_SRGB_BLOCK_IMG"}, {1000066000,"ASTC_4x4_SFLOAT_BLOCK"},
        {1000066001,"ASTC_5x4_SFLOAT_BLOCK"}, {1000066002,"ASTC_5x5_SFLOAT_BLOCK"},
        {1000066003,"ASTC_6x5_SFLOAT_BLOCK"}, {1000066004,"ASTC_6x6_SFLOAT_BLOCK"},
        {1000066005,"ASTC_8x5_SFLOAT_BLOCK"}, {1000066006,"ASTC_8x6_SFLOAT_BLOCK"},
        {1000066007,"ASTC_8x8_SFLOAT_BLOCK"}, {1000066008,"ASTC_10x5_SFLOAT_BLOCK"},
        {1000066009,"ASTC_10x6_SFLOAT_BLOCK"}, {1000066010,"ASTC_10x8_SFLOAT_BLOCK"},
        {1000066011,"ASTC_10x10_SFLOAT_BLOCK"}, {1000066012,"ASTC_12x10_SFLOAT_BLOCK"},
        {1000066013,"ASTC_12x12_SFLOAT_BLOCK"}, {1000156000,"G8B8G8R8_422_UNORM"}, {1000156001,"B8G8R8G8_422_UNORM"},
        {1000156002,"G8_B8_R8_3PLANE_420_UNORM"}, {1000156003,"G8_B8R8_2PLANE_420_UNORM"},
        {1000156004,"G8_B8_R8_3PLANE_422_UNORM"}, {1000156005,"G8_B8R8_2PLANE_422_UNORM"},
        {1000156006,"G8_B8_R8_3PLANE_444_UNORM"}, {1000156007,"R10X6_UNORM_PACK16"},
        {1000156008,"R10X6G10X6_UNORM_2PACK16"}, {1000156009,"R10X6G10X6B10X6A10X6_UNORM_4PACK16"},
        {1000156010,"G10X6B10X6G10X6R10X6_422_UNORM_4PACK16"}, {1000156011,"B10X6G10X6R10X6G10X6_422_UNORM_4PACK16"},
        {1000156012,"G10X6_B10X6_R10X6_3PLANE_420_UNORM_3PACK16"},
        {1000156013,"G10X6_B10X6R10X6_2PLANE_420_UNORM_3PACK16"},
        {1000156014,"G10X6_B10X6_R10X6_3PLANE_422_UNORM_3PACK16"},
        {1000156015,"G10X6_B10X6R10X6_2PLANE_422_UNORM_3PACK16"},
        {1000156016,"G10X6_B10X6_R10X6_3PLANE_444_UNORM_3PACK16"}, {1000156017,"R12X4_UNORM_PACK16"},
        {1000156018,"R12X4G12X4_UNORM_2PACK16"}, {1000156019,"R12X4G12X4B12X4A12X4_UNORM_4PACK16"},
        {1000156020,"G12X4B12X4G12X4R12X4_422_UNORM_4PACK16"}, {1000156021,"B12X4G12X4R12X4G12X4_422_UNORM_4PACK16"},
        {1000156022,"G12X4_B12X4_R12X4_3PLANE_420_UNORM_3PACK16"},
        {1000156023,"G12X4_B12X4R12X4_2PLANE_420_UNORM_3PACK16"},
        {1000156024,"G12X4_B12X4_R12X4_3PLANE_422_UNORM_3PACK16"},
        {1000156025,"G12X4_B12X4R12X4_2PLANE_422_UNORM_3PACK16"},
        {1000156026,"G12X4_B12X4_R12X4_3PLANE_444_UNORM_3PACK16"}, {1000156027,"G16B16G16R16_422_UNORM"},
        {1000156028,"B16G16R16G16_422_UNORM"}, {1000156029,"G16_B16_R16_3PLANE_420_UNORM"},
        {1000156030,"G16_B16R16_2PLANE_420_UNORM"}, {1000156031,"G16_B16_R16_3PLANE_422_UNORM"},
        {1000156032,"G16_B16R16_2PLANE_422_UNORM"}, {1000156033,"G16_B16_R16_3PLANE_444_UNORM"},
        {1000288000,"ASTC_3x3x3_UNORM_BLOCK"}, {1000288001,"ASTC_3x3x3_SRGB_BLOCK"},
        {1000288002,"ASTC_3x3x3_SFLOAT_BLOCK"}, {1000288003,"ASTC_4x3x3_UNORM_BLOCK"},
        {1000288004,"ASTC_4x3x3_SRGB_BLOCK"}, {1000288005,"ASTC_4x3x3_SFLOAT_BLOCK"},
        {1000288006,"ASTC_4x4x3_UNORM_BLOCK"}, {1000288007,"ASTC_4x4x3_SRGB_BLOCK"},
        {1000288008,"ASTC_4x4x3_SFLOAT_BLOCK"}, {1000288009,"ASTC_4x4x4_UNORM_BLOCK"},
        {1000288010,"ASTC_4x4x4_SRGB_BLOCK"}, {1000288011,"ASTC_4x4x4_SFLOAT_BLOCK"},
        {1000288012,"ASTC_5x4x4_UNORM_BLOCK"}, {1000288013,"ASTC_5x4x4_SRGB_BLOCK"},
        {1000288014,"ASTC_5x4x4_SFLOAT_BLOCK"}, {1000288015,"ASTC_5x5x4_UNORM_BLOCK"},
        {1000288016,"ASTC_5x5x4_SRGB_BLOCK"}, {1000288017,"ASTC_5x5x4_SFLOAT_BLOCK"},
        {1000288018,"ASTC_5x5x5_UNORM_BLOCK"}, {1000288019,"ASTC_5x5x5_SRGB_BLOCK"},
        {1000288020,"ASTC_5x5x5_SFLOAT_BLOCK"}, {1000288021,"ASTC_6x5x5_UNORM_BLOCK"},
        {1000288022,"ASTC_6x5x5_SRGB_BLOCK"}, {1000288023,"ASTC_6x5x5_SFLOAT_BLOCK"},
        {1000288024,"ASTC_6x6x5_UNORM_BLOCK"}, {1000288025,"ASTC_6x6x5_SRGB_BLOCK"},
        {1000288026,"ASTC_6x6x5_SFLOAT_BLOCK"}, {1000288027,"ASTC_6x6x6_UNORM_BLOCK"},
        {1000288028,"ASTC_6x6x6_SRGB_BLOCK"}, {1000288029,"ASTC_6x6x6_SFLOAT_BLOCK"},
        {1000330000,"G8_B8R8_2PLANE_444_UNORM"}, {1000330001,"G10X6_B10X6R10X6_2PLANE_444_UNORM_3PACK16"},
        {1000330002,"G12X4_B12X4R12X4_2PLANE_444_UNORM_3PACK16"}, {1000330003,"G16_B16R16_2PLANE_444_UNORM"},
        {1000340000,"A4R4G4B4_UNORM_PACK16"}, {1000340001,"A4B4G4R4_UNORM_PACK16"}, {1000460000,"R8_BOOL_ARM"},
        {1000460001,"R16_SFLOAT_FPENCODING_BFLOAT16_ARM"}, {1000460002,"R8_SFLOAT_FPENCODING_FLOAT8E4M3_ARM"},
        {1000460003,"R8_SFLOAT_FPENCODING_FLOAT8E5M2_ARM"}, {1000464000,"R16G16_SFIXED5_NV"},
        {1000470000,"A1B5G5R5_UNORM_PACK16"}, {1000470001,"A8_UNORM"}, {1000609000,"R10X6_UINT_PACK16_ARM"},
        {1000609001,"R10X6G10X6_UINT_2PACK16_ARM"}, {1000609002,"R10X6G10X6B10X6A10X6_UINT_4PACK16_ARM"},
        {1000609003,"R12X4_UINT_PACK16_ARM"}, {1000609004,"R12X4G12X4_UINT_2PACK16_ARM"},
        {1000609005,"R12X4G12X4B12X4A12X4_UINT_4PACK16_ARM"}, {1000609006,"R14X2_UINT_PACK16_ARM"},
        {1000609007,"R14X2G14X2_UINT_2PACK16_ARM"}, {1000609008,"R14X2G14X2B14X2A14X2_UINT_4PACK16_ARM"},
        {1000609009,"R14X2_UNORM_PACK16_ARM"}, {1000609010,"R14X2G14X2_UNORM_2PACK16_ARM"},
        {1000609011,"R14X2G14X2B14X2A14X2_UNORM_4PACK16_ARM"},
        {1000609012,"G14X2_B14X2R14X2_2PLANE_420_UNORM_3PACK16_ARM"},
        {1000609013,"G14X2_B14X2R14X2_2PLANE_422_UNORM_3PACK16_ARM"},
    };
    return names;
}

inline const std::map<uint64_t, uint64_t>& syncproof::detail::stage_accesses() {
    static const std::map<uint64_t, uint64_t> masks{
        {0x0,0x0}, {0x1,0x0}, {0x2,0x4008001}, {0x4,0x8006}, {0x8,0x600030700218068}, {0x10,0x600030700218068},
        {0x20,0x600030700218068}, {0x40,0x600030700218068}, {0x80,0x618030700218078}, {0x100,0x18600}, {0x200,0x18600},
        {0x400,0x98180}, {0x800,0x618030700218068}, {0x1000,0x619800}, {0x2000,0x0}, {0x4000,0x1e000},
        {0x8000,0x61803870fb987ff}, {0x10000,0x799bfff0fff9fff}, {0x20000,0x78000}, {0x40000,0x108000},
        {0x80000,0x600030700218068}, {0x100000,0x600030700218068}, {0x200000,0x600030700218068}, {0x400000,0x808000},
        {0x800000,0x1008000}, {0x1000000,0xe018000}, {0x2000000,0x100000619821}, {0x4000000,0x1800018000},
        {0x8000000,0x6000018000}, {0x10000000,0x619800}, {0x20000000,0xc0000018000}, {0x40000000,0x300000019820},
        {0x100000000,0x19800}, {0x200000000,0x19800}, {0x400000000,0x19800}, {0x800000000,0x11000},
        {0x1000000000,0x8002}, {0x2000000000,0x8004}, {0x4000000000,0x600030700218068},
        {0x8000000000,0x600030700218078}, {0x10000000000,0x8000008000}, {0x20000000000,0x600030700218068},
        {0x40000000000,0x1800000018000}, {0x100000000000,0x19800}, {0x200000000000,0x180000000018000},
        {0x400000000000,0x8001},
    };
    return masks;
}

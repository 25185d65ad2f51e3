// The simplest right compiler, speaking the protocol of docs/protocol.md. Replace `Planner` with your engine's.
//
//     g++ -std=c++17 examples/cpp/serial_compiler.cpp -o serial_compiler
//     syncproof conform --impl ./serial_compiler
//
// It runs one command at a time: a full barrier lies between two on one queue, and a wait between two on different
// queues. Layouts are tracked for each subresource, and an exclusive resource changes family as a whole.
#include <nlohmann/json.hpp>

#include <algorithm>
#include <iostream>
#include <map>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <tuple>
#include <vector>

using nlohmann::json;
using std::string;

struct Invalid : std::runtime_error {
    using runtime_error::runtime_error;
};

void require(bool holds, const string& otherwise) {
    if (!holds) throw Invalid(otherwise);
}

bool has(const json& list, const json& item) { return std::find(list.begin(), list.end(), item) != list.end(); }

// The first and the end of the range `unit` of a use, within `total`.
std::pair<uint64_t, uint64_t> interval(const json& use, const string& unit, uint64_t total) {
    if (!use.contains(unit)) return {0, total};
    const uint64_t first = use[unit].at(0);
    const uint64_t count = use[unit].at(1).is_null() ? total - first : use[unit][1].get<uint64_t>();
    require(first < total && count > 0 && count <= total - first, unit + " are empty or out of bounds");
    return {first, first + count};
}

// The accesses that each stage can make.
const json shader = {"UNIFORM_READ", "SHADER_SAMPLED_READ", "SHADER_STORAGE_READ", "SHADER_STORAGE_WRITE",
                     "ACCELERATION_STRUCTURE_READ", "INPUT_ATTACHMENT_READ"};
const json transfer = json::array({"TRANSFER_READ", "TRANSFER_WRITE"});
const json depth = json::array({"DEPTH_STENCIL_ATTACHMENT_READ", "DEPTH_STENCIL_ATTACHMENT_WRITE"});
const std::map<string, json> accesses_of{
    {"COPY", transfer}, {"BLIT", transfer}, {"RESOLVE", transfer}, {"CLEAR", json::array({"TRANSFER_WRITE"})},
    {"COMPUTE_SHADER", shader}, {"VERTEX_SHADER", shader}, {"FRAGMENT_SHADER", shader}, {"RAY_TRACING_SHADER", shader},
    {"EARLY_FRAGMENT_TESTS", depth}, {"LATE_FRAGMENT_TESTS", depth},
    {"COLOR_ATTACHMENT_OUTPUT", json::array({"COLOR_ATTACHMENT_READ", "COLOR_ATTACHMENT_WRITE"})},
    {"DRAW_INDIRECT", json::array({"INDIRECT_COMMAND_READ"})},
    {"INDEX_INPUT", json::array({"INDEX_READ"})},
    {"VERTEX_ATTRIBUTE_INPUT", json::array({"VERTEX_ATTRIBUTE_READ"})},
    {"ACCELERATION_STRUCTURE_BUILD", json::array({"ACCELERATION_STRUCTURE_READ", "ACCELERATION_STRUCTURE_WRITE"})},
    {"ACCELERATION_STRUCTURE_COPY", json::array({"ACCELERATION_STRUCTURE_READ", "ACCELERATION_STRUCTURE_WRITE"})},
};

void require_known_accesses(const json& use) {
    const string stage = use.at("stage");
    require(accesses_of.count(stage), "unknown stage " + stage);
    require(!use.at("access").empty(), "a use needs an access");
    for (const json& access : use["access"])
        require(has(accesses_of.at(stage), access), stage + " cannot make " + access.dump());
}

using Subresource = std::tuple<string, uint64_t, uint64_t>;  // aspect, mip, layer

struct Resource {
    json declared;
    std::optional<int> owner = {};
    std::map<Subresource, string> layouts = {};

    explicit Resource(const json& declaration) : declared(declaration) {
        const json initial = declared.value("initial", json::object());
        const bool imported = declared.value("lifetime", "transient") == "imported";
        require(has({"buffer", "image", "acceleration_structure", "domain"}, declared.at("kind")), "unknown kind");
        require(imported || initial.empty(), "only an imported resource has `initial`");
        require(!imported || !is_image() || initial.contains("layout"), "an imported image must name its layout");
        require(is_image() || declared.at("kind") == "domain" || declared.at("size") > 0, "a size must be positive");
        if (imported) owner = initial.value("family", 0);
        for (const Subresource& part : subresources(json::object()))
            layouts[part] = initial.value("layout", "UNDEFINED");
    }

    bool is_image() const { return declared.at("kind") == "image"; }
    bool is_exclusive() const { return declared["kind"] != "domain" && declared.value("sharing", "") != "concurrent"; }

    std::vector<Subresource> subresources(const json& use) const {
        if (!is_image()) return {};
        const string format = declared.at("format");
        json present = json::array();
        if (format[0] == 'D' || format == "X8_D24_UNORM_PACK32") present.push_back("DEPTH");
        if (format.find("S8_UINT") != string::npos) present.push_back("STENCIL");
        if (present.empty()) present.push_back("COLOR");

        const auto mips = interval(use, "mips", declared.value("mips", 1));
        const auto layers = interval(use, "layers", declared.value("layers", 1));
        std::vector<Subresource> parts;
        for (const json& aspect : use.value("aspects", present)) {
            require(has(present, aspect), format + " has no such aspect");
            for (uint64_t mip = mips.first; mip < mips.second; ++mip)
                for (uint64_t layer = layers.first; layer < layers.second; ++layer)
                    parts.emplace_back(aspect, mip, layer);
        }
        return parts;
    }
};

class Planner {
public:
    explicit Planner(const json& topology) : queues(topology.at("queues")) {}

    json compile(const json& graph) {
        for (const json& declared : graph.at("resources"))
            require(resources.emplace(declared.at("id"), Resource(declared)).second, "a resource id is repeated");
        for (const json& task : graph.at("tasks")) run(task);
        for (auto& [id, resource] : resources) leave_in_final_state(resource);
        return {{"format", "syncproof.plan/1"}, {"queues", queues}, {"packets", packets}};
    }

private:
    void run(const json& task) {
        for (const json& earlier : task.value("after", json::array()))
            require(done.count(earlier), "`after` must name an earlier task");
        require(done.insert(task.at("id")).second, "a task id is repeated");

        const json& queue = queue_for(task);
        std::map<string, std::map<Subresource, string>> wanted;
        for (const json& use : task.at("uses")) {
            const string id = use.at("resource");
            require(resources.count(id), "unknown resource " + id);
            require_known_accesses(use);
            Resource& resource = resources.at(id);
            interval(use, "bytes", resource.declared.value("size", uint64_t(1)));
            move_to(queue, resource);
            for (const Subresource& part : resource.subresources(use)) {
                string& layout = wanted[id].try_emplace(part, "GENERAL").first->second;
                layout = use.value("layout", layout);
            }
        }
        for (const auto& [id, layouts] : wanted)
            for (const auto& [part, layout] : layouts) transition(queue, resources.at(id), part, layout);
        append(queue, {{"task", task["id"]}});
    }

    void leave_in_final_state(Resource& resource) {
        const json final = resource.declared.value("final", json::object());
        if (final.empty()) return;
        const json& queue = queue_of(final.value("family", resource.owner.value_or(queues[0]["family"])));
        move_to(queue, resource);
        if (final.contains("layout"))
            for (const auto& [part, layout] : resource.layouts) transition(queue, resource, part, final["layout"]);
    }

    // The pinned queue, or else the last one that will do, which is the most specialized.
    const json& queue_for(const json& task) const {
        const json& needs = task.at("needs");
        for (auto queue = queues.rbegin(); queue != queues.rend(); ++queue) {
            const auto offers = [&](const json& need) { return need == "transfer" || has(queue->at("caps"), need); };
            if (task.value("queue", queue->at("id")) == queue->at("id") &&
                std::all_of(needs.begin(), needs.end(), offers))
                return *queue;
        }
        throw Invalid("no queue can run the task");
    }

    const json& queue_of(int family) const {
        for (const json& queue : queues)
            if (queue.at("family") == family) return queue;
        throw Invalid("no queue is of the family " + std::to_string(family));
    }

    void move_to(const json& queue, Resource& resource) {
        const int family = queue["family"];
        if (resource.is_exclusive() && resource.owner.value_or(family) != family) {
            const json both = barrier(
                {{"resource", resource.declared["id"]}, {"src_family", *resource.owner}, {"dst_family", family}});
            append(queue_of(*resource.owner), both);  // the release
            append(queue, both);                      // the acquire
        }
        resource.owner = family;
    }

    void transition(const json& queue, Resource& image, const Subresource& part, const string& layout) {
        if (image.layouts[part] == layout) return;
        const auto& [aspect, mip, layer] = part;
        append(queue, barrier({{"resource", image.declared["id"]}, {"aspects", {aspect}}, {"mips", {mip, 1}},
                               {"layers", {layer, 1}}, {"old_layout", image.layouts[part]}, {"new_layout", layout}}));
        image.layouts[part] = layout;
    }

    // A call with one entry, which orders everything before it with everything after it.
    static json barrier(json entry) {
        entry["src_stages"] = entry["dst_stages"] = json::array({"ALL_COMMANDS"});
        entry["src_access"] = entry["dst_access"] = json::array({"MEMORY_READ", "MEMORY_WRITE"});
        return {{"barriers", json::array({entry})}};
    }

    void append(const json& queue, const json& command) {
        if (packets.empty() || packets.back()["queue"] != queue["id"]) {
            json waits = json::array();
            if (!packets.empty()) waits.push_back({{"queue", packets.back()["queue"]}, {"value", packets.size()}});
            packets.push_back({{"queue", queue["id"]}, {"waits", waits}, {"signal", {{"value", packets.size() + 1}}},
                               {"commands", json::array()}});
        } else {
            packets.back()["commands"].push_back(barrier(json::object()));
        }
        packets.back()["commands"].push_back(command);
    }

    const json queues;
    std::map<string, Resource> resources;
    std::set<json> done;
    json packets = json::array();
};

json answer(const json& request) {
    if (request.at("op") != "compile") return {{"unsupported", "only `compile` is implemented"}};
    try {
        return {{"plan", Planner(request.at("topology")).compile(request.at("graph"))}};
    } catch (const Invalid& error) {
        return {{"invalid", error.what()}};
    } catch (const json::exception& error) {  // a field is missing, or of the wrong type
        return {{"invalid", error.what()}};
    }
}

int main() {
    // std::endl flushes. Without a flush after each line, the suite would wait for it until the time-out.
    std::cout << json{{"format", "syncproof.adapter/1"}, {"name", "serial compiler"}} << std::endl;
    for (string line; std::getline(std::cin, line);) {
        const json request = json::parse(line);
        json reply = answer(request);
        reply["id"] = request.at("id");
        std::cout << reply << std::endl;
    }
}

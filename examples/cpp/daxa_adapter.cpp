// An adapter that executes the suite's graphs in Daxa's task graph. Its tasks are empty: Daxa labels them and names
// their resources, and the declared uses stand in. Link it with Daxa (as of 08623d8) and its task graph, and then:
//
//     syncproof conform --impl ./daxa_adapter
#include <daxa/daxa.hpp>
#include <daxa/utils/task_graph.hpp>
#include <iostream>
#include <map>
#include <nlohmann/json.hpp>
#include <utility>

using nlohmann::json;
using Stage = daxa::TaskStages;
using Type = daxa::TaskAccessType;
using Lifetime = daxa::TaskResourceLifetimeType;

std::map<std::string, Stage> const STAGES = {
    {"COPY", Stage::TRANSFER}, {"CLEAR", Stage::TRANSFER}, {"BLIT", Stage::TRANSFER},
    {"COMPUTE_SHADER", Stage::COMPUTE_SHADER}, {"VERTEX_SHADER", Stage::VERTEX_SHADER},
    {"FRAGMENT_SHADER", Stage::FRAGMENT_SHADER}, {"INDEX_INPUT", Stage::INDEX_INPUT},
    {"DRAW_INDIRECT", Stage::INDIRECT_COMMAND_READ}, {"COLOR_ATTACHMENT_OUTPUT", Stage::COLOR_ATTACHMENT},
    {"EARLY_FRAGMENT_TESTS", Stage::DEPTH_STENCIL_ATTACHMENT}, {"LATE_FRAGMENT_TESTS", Stage::DEPTH_STENCIL_ATTACHMENT}};
std::map<std::string, daxa::Format> const FORMATS = {
    {"R8G8B8A8_UNORM", daxa::Format::R8G8B8A8_UNORM}, {"D32_SFLOAT", daxa::Format::D32_SFLOAT},
    {"D32_SFLOAT_S8_UINT", daxa::Format::D32_SFLOAT_S8_UINT}};

daxa::TaskAccess access_of(json const & use) {
    auto has = [&](char const * word) { return use["access"].dump().find(word) != std::string::npos; };
    int type = (has("SAMPLED") ? int(Type::SAMPLE) : has("READ") ? int(Type::READ_BIT) : 0);
    if (has("WRITE")) type |= int(Type::WRITE);
    if (!has("WRITE") || use.value("concurrent", false)) type |= int(Type::CONCURRENT_BIT);
    return {STAGES.at(use["stage"]), Type(type)};
}

void execute(daxa::Device device, json const & request) {
    bool alias = request.value("/options/alias"_json_pointer, false);
    daxa::TaskGraph graph({.device = device, .alias_transients = alias, .name = "graph"});
    std::map<std::string, daxa::TaskBufferView> buffers;
    std::map<std::string, daxa::TaskImageView> images;
    for (auto & each : request["graph"]["resources"]) {
        auto & id = each["id"].get_ref<std::string const &>();
        auto lifetime = each.value("lifetime", "transient") == "transient" ? Lifetime::TRANSIENT : Lifetime::PERSISTENT;
        if (each["kind"] == "buffer")
            buffers[id] = graph.create_task_buffer({.size = each["size"], .lifetime_type = lifetime, .name = id});
        else
            images[id] = graph.create_task_image({
                .format = FORMATS.at(each["format"]), .size = {each["extent"][0], each["extent"][1], 1},
                .mip_level_count = each.value("mips", 1u), .array_layer_count = each.value("layers", 1u),
                .lifetime_type = lifetime, .name = id});
    }
    for (auto & each : request["graph"]["tasks"]) {
        daxa::InlineTask task(each["id"].get_ref<std::string const &>());
        for (std::string last; auto & use : each["uses"]) {
            std::string id = use["resource"];
            if (std::exchange(last, id) == id) continue;  // the other fragment test of the same pass
            if (buffers.contains(id)) task.uses(access_of(use), buffers[id]);
            else task.uses(access_of(use), images[id]);
        }
        graph.add_task(task.executes([](daxa::TaskInterface) {}));
    }
    graph.submit({});
    graph.complete({});
    for (int frame = 0; frame < request["frames"]; ++frame) graph.execute({});
    device.wait_idle();
}

int main() {
    json features = {{"executes", true}, {"concurrent_across_stages", true}, {"imports", false},
                     {"buffer_ranges", false}, {"image_ranges", false}, {"declined_uses", {"*/VERTEX_ATTRIBUTE_INPUT.*"}}};
    std::cout << json{{"format", "syncproof.adapter/1"}, {"name", "Daxa"}, {"features", features}} << std::endl;
    auto instance = daxa::create_instance({});
    auto device = instance.create_device_2(instance.choose_device({}, {}));
    for (std::string line; std::getline(std::cin, line); device.collect_garbage()) {
        json request = json::parse(line), reply = {{"id", request["id"]}};
        try {
            execute(device, request);
            reply["executed"] = true;
        } catch (std::out_of_range const &) {
            reply["unsupported"] = "Daxa has no such stage, or this adapter no such format";
        }
        std::cout << reply << std::endl;
    }
}

"""An adapter that executes the suite's graphs in wgpu-py, so that the barriers which wgpu places are judged.

    pip install wgpu
    syncproof conform --impl 'python examples/wgpu_adapter.py'

wgpu works its barriers out from the commands, so each use needs a real one. A task graph is told its uses, and its
tasks can stay empty.
"""

import json
import sys
from functools import cache
from itertools import product

import wgpu
from wgpu.backends.wgpu_native.extras import set_instance_extras

FEATURES = {"executes": True, "after": True, "buffer_ranges": False, "aspects": False}
FEATURES["declined_uses"] = ["*/BLIT.*", "color/CLEAR.*", "depth/CLEAR.*"]
FORMATS = {"R8G8B8A8_UNORM": "rgba8unorm", "D32_SFLOAT": "depth32float", "D32_SFLOAT_S8_UINT": "depth32float-stencil8"}

SHADER = """
@group(0) @binding(0) var{};
fn touch() -> vec4f {{ {} }}
@compute @workgroup_size(1) fn COMPUTE_SHADER() {{ _ = touch(); }}
@vertex fn VERTEX_SHADER() -> @builtin(position) vec4f {{ return touch(); }}
@fragment fn FRAGMENT_SHADER() -> @location(0) vec4f {{ return touch(); }}
"""
IDLE = """
@compute @workgroup_size(1) fn compute() {}
@vertex fn vertex() -> @builtin(position) vec4f { return vec4f(); }
@vertex fn fetch(@location(0) corner: vec4f) -> @builtin(position) vec4f { return corner; }
@fragment fn fragment() -> @location(0) vec4f { return vec4f(); }
"""
READ, WRITE = "SHADER_STORAGE_READ", "SHADER_STORAGE_WRITE"
TEXEL, STORAGE = "it, vec2i(), 0", " it: texture_storage_2d_array<rgba8unorm, {}>"
TOUCHES = {  # what is bound, and what the shader does with it
    ("buffer", "UNIFORM_READ"): ("<uniform> it: vec4f", "return it;"),
    ("buffer", READ): ("<storage, read> it: vec4f", "return it;"),
    ("buffer", WRITE): ("<storage, read_write> it: vec4f", "it = vec4f(); return vec4f();"),
    ("buffer", READ, WRITE): ("<storage, read_write> it: vec4f", "it *= 2; return it;"),
    ("color", READ): (STORAGE.format("read"), f"return textureLoad({TEXEL});"),
    ("color", WRITE): (STORAGE.format("write"), f"textureStore({TEXEL}, vec4f()); return vec4f();"),
    ("color", READ, WRITE): (
        STORAGE.format("read_write"),
        f"textureStore({TEXEL}, textureLoad({TEXEL})); return vec4f();",
    ),
    ("color", "SHADER_SAMPLED_READ"): (" it: texture_2d_array<f32>", f"return textureLoad({TEXEL}, 0);"),
    ("depth", "SHADER_SAMPLED_READ"): (" it: texture_depth_2d_array", f"return vec4f(textureLoad({TEXEL}, 0));"),
}


class Unsupported(Exception):
    pass


def execute(graph, frames):
    objects = {resource["id"]: create(resource, resource["id"]) for resource in graph["resources"]}
    spares = {resource["id"]: create(resource, "") for resource in graph["resources"]}  # the other end of each copy
    for _ in range(frames):
        encoder = device().create_command_encoder()
        for task in graph["tasks"]:
            encoder.push_debug_group(task["id"])
            for use in task["uses"]:
                it, spare = objects[use["resource"]], spares[use["resource"]]
                (use_buffer if isinstance(it, wgpu.GPUBuffer) else use_image)(encoder, use, it, spare)
            encoder.pop_debug_group()
        device().queue.submit([encoder.finish()])
    device().queue.on_submitted_work_done_sync()


def create(resource, label):
    if resource["kind"] == "buffer":
        usage = "COPY_SRC|COPY_DST|STORAGE|UNIFORM|INDIRECT|INDEX|VERTEX"
        return device().create_buffer(label=label, size=resource["size"], usage=usage)
    if resource["format"] not in FORMATS or resource["extent"][2] > 1:
        raise Unsupported(f"an image of {resource['format']}, {resource['extent']}")
    usage = "COPY_SRC|COPY_DST|TEXTURE_BINDING|RENDER_ATTACHMENT" + "|STORAGE_BINDING" * ("R8" in resource["format"])
    size, mips = (*resource["extent"][:2], resource.get("layers", 1)), resource.get("mips", 1)
    return device().create_texture(
        label=label, size=size, mip_level_count=mips, format=FORMATS[resource["format"]], usage=usage
    )


def use_buffer(encoder, use, buffer, spare):
    match use["stage"], *use["access"]:
        case "COPY", "TRANSFER_READ":
            encoder.copy_buffer_to_buffer(buffer, 0, spare, 0, buffer.size)
        case "COPY", "TRANSFER_WRITE":
            encoder.copy_buffer_to_buffer(spare, 0, buffer, 0, buffer.size)
        case "CLEAR", _:
            encoder.clear_buffer(buffer)
        case "DRAW_INDIRECT", _:
            commands = begin(encoder, pipeline("compute"))
            commands.dispatch_workgroups_indirect(buffer, 0)
            commands.end()
        case "INDEX_INPUT", _:
            commands = begin(encoder, pipeline("vertex"))
            commands.set_index_buffer(buffer, "uint32")
            commands.draw_indexed(3)
            commands.end()
        case "VERTEX_ATTRIBUTE_INPUT", _:
            commands = begin(encoder, pipeline("fetch"))
            commands.set_vertex_buffer(0, buffer)
            commands.draw(3)
            commands.end()
        case _:
            run_shader(encoder, use, "buffer", {"buffer": buffer, "size": 16})


def use_image(encoder, use, image, spare):
    def part(name, total):
        first, count = use.get(name) or (0, None)
        return range(first, total if count is None else first + count)

    def view(mips, layers, **more):
        levels = {"base_mip_level": mips[0], "mip_level_count": len(mips)}
        return image.create_view(**levels, base_array_layer=layers[0], array_layer_count=len(layers), **more)

    mips, layers = part("mips", image.mip_level_count), part("layers", image.size[2])
    subject, access = "depth" if "depth" in image.format else "color", "+".join(use["access"])
    if use["stage"] == "COPY":
        for mip in mips:
            ends = [{"texture": each, "mip_level": mip, "origin": (0, 0, layers[0])} for each in (image, spare)]
            size = [max(side >> mip, 1) for side in image.size[:2]]
            encoder.copy_texture_to_texture(*(ends if "READ" in access else ends[::-1]), (*size, len(layers)))
    elif "_ATTACHMENT_" in access:
        for mip, layer in product(mips, layers):
            attach(encoder, view([mip], [layer], dimension="2d"), access)
    else:
        for some in [mips] if "SAMPLED" in access else ([mip] for mip in mips):
            only_depth = {"aspect": "depth-only", "format": "depth32float"} if subject == "depth" else {}
            run_shader(encoder, use, subject, view(some, layers, dimension="2d-array", **only_depth))


def attach(encoder, view, access):
    """The load and store operations of an empty pass make the accesses."""
    operations = {"load_op": "load" if "READ" in access else "clear", "store_op": "store"}
    if access.startswith("COLOR"):
        return encoder.begin_render_pass(color_attachments=[{"view": view, **operations}]).end()
    own = operations | {"clear_value": 0} if "WRITE" in access else {"read_only": True}
    aspects = ("depth", "stencil") if "stencil" in view.texture.format else ("depth",)
    target = {"view": view} | {f"{aspect}_{name}": value for aspect in aspects for name, value in own.items()}
    return encoder.begin_render_pass(color_attachments=[], depth_stencil_attachment=target).end()


def run_shader(encoder, use, subject, resource):
    touch = TOUCHES.get((subject, *use["access"]))
    if not touch or f"fn {use['stage']}(" not in SHADER:
        raise Unsupported(f"{use['stage']} {use['access']}")
    chosen = pipeline(use["stage"], SHADER.format(*touch))
    entries = [{"binding": 0, "resource": resource}]
    commands = begin(encoder, chosen)
    commands.set_bind_group(0, device().create_bind_group(layout=chosen.get_bind_group_layout(0), entries=entries))
    commands.dispatch_workgroups(1) if use["stage"] == "COMPUTE_SHADER" else commands.draw(3)
    commands.end()


def begin(encoder, chosen):
    if isinstance(chosen, wgpu.GPUComputePipeline):
        commands = encoder.begin_compute_pass()
    else:
        target = device().create_texture(size=(1, 1, 1), format="rgba8unorm", usage="RENDER_ATTACHMENT").create_view()
        commands = encoder.begin_render_pass(
            color_attachments=[{"view": target, "load_op": "clear", "store_op": "store"}]
        )
    commands.set_pipeline(chosen)
    return commands


@cache
def pipeline(entry, code=IDLE):
    def stage(entry, code=IDLE):
        return {"module": device().create_shader_module(code=code), "entry_point": entry}

    if entry in ("compute", "COMPUTE_SHADER"):
        return device().create_compute_pipeline(layout="auto", compute=stage(entry, code))
    vertex = stage("vertex") if entry == "FRAGMENT_SHADER" else stage(entry, code)
    fragment = stage(entry, code) if entry == "FRAGMENT_SHADER" else stage("fragment")
    stream = {"array_stride": 16, "attributes": [{"format": "float32x4", "offset": 0, "shader_location": 0}]}
    vertex["buffers"], fragment["targets"] = [stream] * (entry == "fetch"), [{"format": "rgba8unorm"}]
    return device().create_render_pipeline(layout="auto", vertex=vertex, fragment=fragment)


@cache
def device():
    set_instance_extras(backends=["Vulkan"], flags=["Debug"])  # only then do labels and names reach Vulkan
    wanted = ["depth32float-stencil8", "texture-adapter-specific-format-features", "vertex-writable-storage"]
    return wgpu.gpu.request_adapter_sync().request_device_sync(required_features=wanted)


print(
    json.dumps({"format": "syncproof.adapter/1", "name": f"wgpu-py {wgpu.__version__}", "features": FEATURES}),
    flush=True,
)
for line in sys.stdin:
    request = json.loads(line)
    try:
        execute(request["graph"], request["frames"])
        reply = {"executed": True}
    except Unsupported as why:
        reply = {"unsupported": str(why)}
    print(json.dumps({"id": request["id"], **reply}), flush=True)

"""A WebGPU program, whose barriers wgpu places: a shader moves a triangle, a pass draws it, and it is read back."""

import wgpu

SHADERS = """
@group(0) @binding(0) var<storage, read_write> corners: array<vec2f>;
@compute @workgroup_size(3) fn grow(@builtin(local_invocation_index) n: u32) {
    corners[n] += vec2f(f32(n % 2) * 3 - 0.5, f32(n / 2) * 3 - 0.5);
}
@vertex fn place(@location(0) corner: vec2f) -> @builtin(position) vec4f { return vec4f(corner, 0, 1); }
@fragment fn paint() -> @location(0) vec4f { return vec4f(0, 1, 0, 1); }
"""
SIZE, FORMAT = (64, 64, 1), "rgba8unorm"

device = wgpu.gpu.request_adapter_sync().request_device_sync()
module = device.create_shader_module(code=SHADERS)
corners = device.create_buffer(size=24, usage="STORAGE|VERTEX", label="corners")
picture = device.create_texture(size=SIZE, format=FORMAT, usage="RENDER_ATTACHMENT|COPY_SRC", label="picture")
growing = device.create_compute_pipeline(layout="auto", compute={"module": module, "entry_point": "grow"})
stream = {"array_stride": 8, "attributes": [{"format": "float32x2", "offset": 0, "shader_location": 0}]}
drawing = device.create_render_pipeline(
    layout="auto",
    vertex={"module": module, "entry_point": "place", "buffers": [stream]},
    fragment={"module": module, "entry_point": "paint", "targets": [{"format": FORMAT}]},
)
entries = [{"binding": 0, "resource": {"buffer": corners}}]
group = device.create_bind_group(layout=growing.get_bind_group_layout(0), entries=entries)
for _ in range(3):
    encoder = device.create_command_encoder()
    compute = encoder.begin_compute_pass(label="grow")
    compute.set_pipeline(growing)
    compute.set_bind_group(0, group)
    compute.dispatch_workgroups(1)
    compute.end()
    target = {"view": picture.create_view(), "load_op": "clear", "store_op": "store"}
    render = encoder.begin_render_pass(label="draw", color_attachments=[target])
    render.set_pipeline(drawing)
    render.set_vertex_buffer(0, corners)
    render.draw(3)
    render.end()
    device.queue.submit([encoder.finish()])
assert bytes(device.queue.read_texture({"texture": picture}, {"bytes_per_row": 256}, SIZE)) == b"\0\xff\0\xff" * 64 * 64

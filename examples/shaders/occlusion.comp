#include "g_buffer.glsl"
layout(local_size_x = 8, local_size_y = 8) in;

void main() {
    ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
    vec3 here = position_at(pixel), normal = texelFetch(sp_texture2D(push.normal), pixel, 0).xyz;
    float hidden = 0, turn = (pixel.x % 2 + pixel.y % 2 * 2) * 1.5708;  // lighting averages the four turns
    for (float i = 1; i <= 8; ++i) {
        vec3 offset = position_at(pixel + ivec2(3.5 * i * vec2(cos(2.4 * i + turn), sin(2.4 * i + turn)))) - here;
        hidden += max(dot(normal, offset) / (length(offset) + 0.01) - 0.1, 0) / (1 + 2 * dot(offset, offset));
    }
    imageStore(sp_image2D(push.occlusion), pixel, vec4(exp(-0.6 * hidden)));
}

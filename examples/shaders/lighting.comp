#include "g_buffer.glsl"
layout(local_size_x = 8, local_size_y = 8) in;

void main() {
    ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
    vec2 size = imageSize(sp_image2D(push.lit));
    vec4 albedo = texelFetch(sp_texture2D(push.albedo), pixel, 0);
    vec3 color = mix(vec3(0.03, 0.05, 0.11), vec3(0.16, 0.2, 0.3), pixel.y / size.y);
    if (albedo.a > 0) {
        mat4 sun = push.frame.at[0].sun;
        vec3 here = position_at(pixel), normal = texelFetch(sp_texture2D(push.normal), pixel, 0).xyz;
        vec3 to_sun = -normalize(transpose(sun)[2].xyz), to_eye = normalize(push.frame.at[0].eye - here);
        vec3 seen = (sun * vec4(here + 0.04 * normal, 1)).xyz * vec3(0.5, 0.5, 1) + vec3(0.5, 0.5, 0);
        float sunlit = 0;
        for (int i = 0; i < 4; ++i) {
            vec3 nudge = vec3(vec2(i & 1, i >> 1) - 0.5, 0) / 700;
            sunlit += textureLod(sp_sampler2DShadow(push.shadow), seen + nudge, 0) / 4;
        }
        float open = textureLod(sp_sampler2D(push.occlusion), (pixel + 1) / size, 0).r;
        float shine = pow(max(dot(normal, normalize(to_sun + to_eye)), 0), 60);
        color = albedo.rgb * albedo.rgb * open * vec3(0.3, 0.38, 0.55) * (0.7 + 0.4 * normal.y)
              + sunlit * vec3(2.2, 1.8, 1.3) * (albedo.rgb * albedo.rgb * max(dot(normal, to_sun), 0) + 0.6 * shine);
    }
    imageStore(sp_image2D(push.lit), pixel, vec4(color, 1));
}

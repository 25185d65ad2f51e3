// For heads with `frame` and `depth`.
vec3 position_at(ivec2 pixel) {
    ivec2 size = textureSize(sp_texture2D(push.depth), 0);
    pixel = clamp(pixel, ivec2(0), size - 1);
    float depth = texelFetch(sp_texture2D(push.depth), pixel, 0).r;
    vec4 position = push.frame.at[0].unproject * vec4((pixel + 0.5) / size * 2 - 1, depth, 1);
    return position.xyz / position.w;
}

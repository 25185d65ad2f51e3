layout(local_size_x = 8, local_size_y = 8) in;

void main() {
    ivec2 pixel = ivec2(gl_GlobalInvocationID.xy), size = imageSize(sp_image2D(push.picture));
    vec3 color = textureLod(sp_sampler2D(push.lit), (pixel + 0.75) / size, 0).rgb;
    color = pow(1 - exp(-1.3 * color), vec3(1 / 2.2));

    ivec2 within = pixel - 12;
    if (all(lessThan(uvec2(within), imageSize(sp_image2D(push.overlay))))) {
        vec4 overlay = imageLoad(sp_image2D(push.overlay), within);
        color = mix(color, overlay.rgb, overlay.a);
    }
    imageStore(sp_image2D(push.picture), pixel, vec4(color, 1));
}

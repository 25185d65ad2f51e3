layout(location = 0) in vec3 normal;
layout(location = 1) in vec3 color;
layout(location = 0) out vec4 albedo_out;
layout(location = 1) out vec4 normal_out;

void main() {
    albedo_out = vec4(color, 1);
    normal_out = vec4(normalize(normal), 0);
}

#include "ray.glsl"
layout(location = 0) rayPayloadInEXT Hit hit;
hitAttributeEXT vec2 weights;

void main() {
    hit = Hit(gl_HitTEXT, vec3(0, 1, 0), gl_InstanceID);
    if (gl_InstanceID > 0) {  // the first is the floor
        uvec3 corners = push.triangles.at[gl_PrimitiveID];
        mat3 normals = mat3(
            push.vertices.at[corners.x].normal, push.vertices.at[corners.y].normal, push.vertices.at[corners.z].normal);
        hit.normal = normalize(mat3(gl_ObjectToWorldEXT) * normals * vec3(1 - weights.x - weights.y, weights));
    }
}

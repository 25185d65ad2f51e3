#extension GL_EXT_ray_tracing : require

struct Hit {
    float distance;  // 0 for a miss
    vec3 normal;
    int instance;
};

#include "ray.glsl"
layout(location = 0) rayPayloadInEXT Hit hit;

void main() { hit.distance = 0; }

// Every shader of a replay. Two macros pick one: STAGE_* says where it runs, and PROBE_* what it does there.
// A probe's work is cut into items, and each stage has its own way to call probe() once for each of them.
#version 460
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_scalar_block_layout : require
#extension GL_EXT_samplerless_texture_functions : require
#extension GL_EXT_shader_image_load_formatted : require
#if defined(PROBE_bytes)
#extension GL_EXT_shader_8bit_storage : require
#endif
#if defined(STAGE_rgen) || defined(STAGE_rchit)
#extension GL_EXT_ray_tracing : require
#elif defined(PROBE_structure)
#extension GL_EXT_ray_query : require
#endif
#if defined(STAGE_mesh) || defined(STAGE_task)
#extension GL_EXT_mesh_shader : require
#endif

// Reports go through an address, which the validation layer cannot follow. It so judges only the graph's resources.
layout(buffer_reference, buffer_reference_align = 4) buffer Words { uint at[]; };
#if defined(PROBE_bytes)
layout(buffer_reference, buffer_reference_align = 1) buffer Bytes { uint8_t at[]; };
#else
#define Bytes Words
#endif

layout(push_constant) uniform Parameters {
    uvec4 value;   // what a write leaves
    uvec4 size;    // x: words or bytes; of an image, width, height, and rows written. w: the number of items
    Words report;
    Bytes edge;    // the first of a few bytes that no descriptor can address
    uint band_rows;  // the rows of an image that a partial write touches
    float depth;   // of the covering triangle
};

#if defined(READS) && defined(WRITES)
#define ACCESS
#elif defined(WRITES)
#define ACCESS writeonly
#else
#define ACCESS readonly
#endif

// A summary is the complement of the least value of each channel, then the greatest. It starts as zeros.
void summarize(uint summary, uvec4 least, uvec4 greatest) {
    for (uint channel = 0; channel < 4; channel++) {
        atomicMax(report.at[summary * 8 + channel], ~least[channel]);
        atomicMax(report.at[summary * 8 + 4 + channel], greatest[channel]);
    }
}

#if defined(PROBE_storage) || defined(PROBE_uniform) || defined(PROBE_texels)
#if defined(PROBE_storage)
layout(binding = 0) ACCESS buffer Subject { uint words[]; };
#define LOAD(n) words[n]
#elif defined(PROBE_uniform)
layout(binding = 0, scalar) uniform Subject { uint words[4096]; };
#define LOAD(n) words[n]
#else
layout(binding = 0) uniform utextureBuffer words;
#define LOAD(n) texelFetch(words, int(n)).x
#endif
void probe(uint item) {
    for (uint n = item * WORDS_IN_AN_ITEM; n < min(size.x, (item + 1) * WORDS_IN_AN_ITEM); n++) {
#if defined(READS)
        report.at[n] = LOAD(n);
#endif
#if defined(WRITES)
        words[n] = value.x;
#endif
    }
}

#elif defined(PROBE_bytes)
void probe(uint item) {
#if defined(READS)
    Bytes(report).at[item] = edge.at[item];
#endif
#if defined(WRITES)
    edge.at[item] = uint8_t(value.x >> item % 4 * 8);
#endif
}

#elif defined(PROBE_sampled) || defined(PROBE_image)
// An item is a row. TYPE is the GLSL type of the binding; FROM_BITS and TO_BITS convert its texels.
#if defined(VOLUME)
#define LAYER(z) 0
#else
#define LAYER(z) z
#endif
#if defined(PROBE_sampled)
layout(binding = 0) uniform TYPE subject;
#define LOAD(place) texelFetch(subject, place, 0)
#else
layout(binding = 0) ACCESS uniform TYPE subject;
#define LOAD(place) imageLoad(subject, place)
#endif
void probe(uint item) {
    uint y = item % size.y, z = item / size.y;
    uvec4 least = uvec4(~0u), greatest = uvec4(0);
    for (uint x = 0; x < size.x; x++) {
#if defined(READS)
        uvec4 texel = TO_BITS(LOAD(ivec3(x, y, z)));
        least = min(least, texel);
        greatest = max(greatest, texel);
#endif
#if defined(WRITES)
        if (y < size.z) imageStore(subject, ivec3(x, y, z), FROM_BITS(value));
#endif
    }
#if defined(READS)
    summarize(LAYER(z) * 2 + uint(y >= band_rows), least, greatest);
#endif
}

#elif defined(PROBE_structure)
// The structure holds one instance, which the ray hits. Its custom index is the value.
layout(binding = 0) uniform accelerationStructureEXT subject;
#if defined(STAGE_rgen)
layout(location = 0) rayPayloadEXT uint unused;
#endif
const vec3 ORIGIN = vec3(0.25, 0.25, -1), DIRECTION = vec3(0, 0, 1);
void probe(uint item) {
#if defined(STAGE_rgen)
    traceRayEXT(subject, gl_RayFlagsOpaqueEXT, 0xff, 0, 0, 0, ORIGIN, 0, DIRECTION, 2, 0);
#else
    rayQueryEXT query;
    rayQueryInitializeEXT(query, subject, gl_RayFlagsOpaqueEXT, 0xff, ORIGIN, 0, DIRECTION, 2);
    rayQueryProceedEXT(query);
    if (rayQueryGetIntersectionTypeEXT(query, true) != gl_RayQueryCommittedIntersectionNoneEXT)
        report.at[0] = rayQueryGetIntersectionInstanceCustomIndexEXT(query, true);
#endif
}

#elif defined(PROBE_hit)
void probe(uint item) { report.at[0] = gl_InstanceCustomIndexEXT; }

#elif defined(PROBE_dispatched)
void probe(uint item) {
    if (gl_GlobalInvocationID == uvec3(0))
        for (uint n = 0; n < 3; n++) report.at[n] = gl_NumWorkGroups[n];
}

#elif defined(PROBE_drawn)
void probe(uint item) {
    atomicMax(report.at[0], gl_VertexIndex - gl_BaseVertex + 1);
    atomicMax(report.at[1], gl_InstanceIndex - gl_BaseInstance + 1);
    report.at[2] = gl_BaseVertex;
    report.at[3] = gl_BaseInstance;
}

#elif defined(PROBE_attribute)
layout(location = 0) in uint word;
void probe(uint item) { report.at[item] = word; }

#elif defined(PROBE_index)
void probe(uint item) { summarize(0, uvec4(gl_VertexIndex), uvec4(gl_VertexIndex)); }

#elif defined(PROBE_passed)
// Runs only for fragments that pass the depth or stencil test.
layout(early_fragment_tests) in;
void probe(uint item) { report.at[0] = 1; }

#elif defined(PROBE_color)
layout(location = 0) out vec4 color;
void probe(uint item) { color = uintBitsToFloat(value); }

#else // PROBE_none: a stage that is there only because the pipeline needs it
void probe(uint item) {}
#endif

#if defined(PROBE_index) || defined(PROBE_drawn) || defined(PROBE_passed) || defined(PROBE_color)
#define RUN(item) probe(item)
#else
#define RUN(item) if (uint(item) < size.w) probe(item)
#endif

#if defined(STAGE_comp)
#if defined(PROBE_dispatched)
layout(local_size_x = 1) in;
#else
layout(local_size_x = 32) in;
#endif
void main() { RUN(gl_GlobalInvocationID.x + gl_GlobalInvocationID.y * gl_NumWorkGroups.x * gl_WorkGroupSize.x); }

#elif defined(STAGE_vert) && defined(PROBE_cover)
// One triangle over the whole viewport.
void main() { gl_Position = vec4(vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) * 4 - 1, depth, 1); }

#elif defined(STAGE_vert)
void main() {
    RUN(gl_VertexIndex);
    gl_Position = vec4(2, 2, 2, 1);
    gl_PointSize = 1;
}

#elif defined(STAGE_frag)
void main() { RUN(uint(gl_FragCoord.x) + uint(gl_FragCoord.y) * ITEMS_IN_A_ROW); }

#elif defined(STAGE_geom)
layout(points) in;
layout(points, max_vertices = 1) out;
void main() { RUN(gl_PrimitiveIDIn); }

#elif defined(STAGE_tesc)
layout(vertices = 1) out;
void main() {
    RUN(gl_PrimitiveID);
    gl_TessLevelInner[0] = gl_TessLevelOuter[0] = gl_TessLevelOuter[1] = gl_TessLevelOuter[2] = 1;
}

#elif defined(STAGE_tese)
layout(triangles) in;
void main() {
    if (gl_TessCoord.x == 1) RUN(gl_PrimitiveID);
    gl_Position = vec4(2, 2, 2, 1);
}

#elif defined(STAGE_task)
layout(local_size_x = 32) in;
void main() {
    RUN(gl_GlobalInvocationID.x + gl_GlobalInvocationID.y * gl_NumWorkGroups.x * gl_WorkGroupSize.x);
    EmitMeshTasksEXT(0, 0, 0);
}

#elif defined(STAGE_mesh)
layout(local_size_x = 32) in;
layout(triangles, max_vertices = 3, max_primitives = 1) out;
void main() {
    RUN(gl_GlobalInvocationID.x + gl_GlobalInvocationID.y * gl_NumWorkGroups.x * gl_WorkGroupSize.x);
    SetMeshOutputsEXT(0, 0);
}

#elif defined(STAGE_rgen)
void main() { RUN(gl_LaunchIDEXT.x); }

#elif defined(STAGE_rchit)
void main() { probe(0); }
#endif

// What every Slang shader of the syncproof library may use. Pipelines made from Slang include it by themselves.
#ifndef SYNCPROOF_SLANG
#define SYNCPROOF_SLANG

[[vk::binding(2, 0)]] SamplerState sp_samplers[];
[[vk::binding(2, 0)]] SamplerComparisonState sp_shadow_samplers[];

// The low 32 bits index a table, and are 0 for no image. The high bits of a sampled id choose its sampler.
#define SP_SAMPLED_MEMBERS(Number) \
    Number sampled; \
    SamplerState sampler() { return sp_samplers[NonUniformResourceIndex(uint(uint64_t(sampled) >> 32))]; } \
    SamplerComparisonState shadow() { return sp_shadow_samplers[NonUniformResourceIndex(uint(uint64_t(sampled) >> 32))]; }

struct SampledId { SP_SAMPLED_MEMBERS(uint64_t) };
struct SampledIndex { SP_SAMPLED_MEMBERS(uint) };
struct StorageId { uint64_t storage; };
struct StorageIndex { uint storage; };

// The typed forms: an id or index whose `get()` is a texture of one type.
#define SP_TYPED_SAMPLED(Name, Type, Number) \
    [[vk::binding(0, 0)]] Type Name##_table[]; \
    struct Name { SP_SAMPLED_MEMBERS(Number) Type get() { return Name##_table[NonUniformResourceIndex(uint(sampled))]; } };
#define SP_TYPED_STORAGE(Name, Type, Number) \
    [[vk::binding(1, 0)]] Type Name##_table[]; \
    struct Name { Number storage; Type get() { return Name##_table[NonUniformResourceIndex(uint(storage))]; } };

// The untyped forms are looked up by name, as in GLSL.
#define SP_TABLE(name, Type, number, Id, Index, member) \
    [[vk::binding(number, 0)]] Type name##_table[]; \
    Type name(Id id) { return name##_table[NonUniformResourceIndex(uint(id.member))]; } \
    Type name(Index id) { return name##_table[NonUniformResourceIndex(id.member)]; }
#define SP_TEXTURES(name, Type) SP_TABLE(name, Type, 0, SampledId, SampledIndex, sampled)
#define SP_IMAGES(name, Type) SP_TABLE(name, Type, 1, StorageId, StorageIndex, storage)

SP_TEXTURES(sp_texture2D, Texture2D<float4>)
SP_TEXTURES(sp_utexture2D, Texture2D<uint4>)
SP_TEXTURES(sp_itexture2D, Texture2D<int4>)
SP_TEXTURES(sp_texture2DArray, Texture2DArray<float4>)
SP_TEXTURES(sp_texture2DMS, Texture2DMS<float4>)
SP_TEXTURES(sp_texture3D, Texture3D<float4>)
SP_TEXTURES(sp_textureCube, TextureCube<float4>)
SP_TEXTURES(sp_textureCubeArray, TextureCubeArray<float4>)
SP_IMAGES(sp_image2D, RWTexture2D<float4>)
SP_IMAGES(sp_uimage2D, RWTexture2D<uint4>)
SP_IMAGES(sp_iimage2D, RWTexture2D<int4>)
SP_IMAGES(sp_image2DArray, RWTexture2DArray<float4>)
SP_IMAGES(sp_image3D, RWTexture3D<float4>)

#endif

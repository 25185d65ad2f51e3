// What every shader of the syncproof library may use. Pipelines made from GLSL include it by themselves.
#ifndef SYNCPROOF_GLSL
#define SYNCPROOF_GLSL

#extension GL_EXT_buffer_reference : require
#extension GL_EXT_nonuniform_qualifier : require
#extension GL_EXT_samplerless_texture_functions : require
#extension GL_EXT_scalar_block_layout : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_EXT_shader_explicit_arithmetic_types_int8 : require
#extension GL_EXT_shader_explicit_arithmetic_types_int16 : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
#extension GL_EXT_shader_image_load_formatted : require

// The low 32 bits index a table, and are 0 for no image. The high bits of a SampledId choose its sampler.
// The members differ in name so that sampling an attachment which was not declared for it does not compile.
struct SampledId { uint64_t sampled; };
struct StorageId { uint64_t storage; };
struct SampledIndex { uint sampled; };
struct StorageIndex { uint storage; };

layout(set = 0, binding = 0) uniform texture2D sp_textures2D[];
layout(set = 0, binding = 0) uniform utexture2D sp_utextures2D[];
layout(set = 0, binding = 0) uniform itexture2D sp_itextures2D[];
layout(set = 0, binding = 0) uniform texture2DArray sp_textures2DArray[];
layout(set = 0, binding = 0) uniform texture3D sp_textures3D[];
layout(set = 0, binding = 0) uniform textureCube sp_texturesCube[];
layout(set = 0, binding = 0) uniform textureCubeArray sp_texturesCubeArray[];
layout(set = 0, binding = 0) uniform texture2DMS sp_textures2DMS[];
layout(set = 0, binding = 0) uniform utexture2DMS sp_utextures2DMS[];
layout(set = 0, binding = 0) uniform itexture2DMS sp_itextures2DMS[];
layout(set = 0, binding = 1) uniform image2D sp_images2D[];
layout(set = 0, binding = 1) uniform uimage2D sp_uimages2D[];
layout(set = 0, binding = 1) uniform iimage2D sp_iimages2D[];
layout(set = 0, binding = 1) uniform image2DArray sp_images2DArray[];
layout(set = 0, binding = 1) uniform image3D sp_images3D[];
layout(set = 0, binding = 1) uniform imageCube sp_imagesCube[];
layout(set = 0, binding = 1) uniform imageCubeArray sp_imagesCubeArray[];
layout(set = 0, binding = 1, r32ui) uniform uimage2D sp_atomic_uimages2D[];
layout(set = 0, binding = 2) uniform sampler sp_samplers[];
layout(set = 0, binding = 2) uniform samplerShadow sp_shadow_samplers[];

#define SP_SAMPLER(id) nonuniformEXT(uint(uint64_t((id).sampled) >> 32))
#define SP_SAMPLED(id) nonuniformEXT(uint((id).sampled))
#define SP_STORAGE(id) nonuniformEXT(uint((id).storage))

#define sp_image2D(id) sp_images2D[SP_STORAGE(id)]
#define sp_uimage2D(id) sp_uimages2D[SP_STORAGE(id)]
#define sp_iimage2D(id) sp_iimages2D[SP_STORAGE(id)]
#define sp_image2DArray(id) sp_images2DArray[SP_STORAGE(id)]
#define sp_image3D(id) sp_images3D[SP_STORAGE(id)]
#define sp_imageCube(id) sp_imagesCube[SP_STORAGE(id)]
#define sp_imageCubeArray(id) sp_imagesCubeArray[SP_STORAGE(id)]
#define sp_atomic_uimage2D(id) sp_atomic_uimages2D[SP_STORAGE(id)]

#define sp_texture2D(id) sp_textures2D[SP_SAMPLED(id)]
#define sp_utexture2D(id) sp_utextures2D[SP_SAMPLED(id)]
#define sp_itexture2D(id) sp_itextures2D[SP_SAMPLED(id)]
#define sp_texture2DArray(id) sp_textures2DArray[SP_SAMPLED(id)]
#define sp_texture3D(id) sp_textures3D[SP_SAMPLED(id)]
#define sp_textureCube(id) sp_texturesCube[SP_SAMPLED(id)]
#define sp_textureCubeArray(id) sp_texturesCubeArray[SP_SAMPLED(id)]
#define sp_texture2DMS(id) sp_textures2DMS[SP_SAMPLED(id)]
#define sp_utexture2DMS(id) sp_utextures2DMS[SP_SAMPLED(id)]
#define sp_itexture2DMS(id) sp_itextures2DMS[SP_SAMPLED(id)]

#define sp_sampler2D(id) nonuniformEXT(sampler2D(sp_texture2D(id), sp_samplers[SP_SAMPLER(id)]))
#define sp_usampler2D(id) nonuniformEXT(usampler2D(sp_utexture2D(id), sp_samplers[SP_SAMPLER(id)]))
#define sp_isampler2D(id) nonuniformEXT(isampler2D(sp_itexture2D(id), sp_samplers[SP_SAMPLER(id)]))
#define sp_sampler2DArray(id) nonuniformEXT(sampler2DArray(sp_texture2DArray(id), sp_samplers[SP_SAMPLER(id)]))
#define sp_sampler3D(id) nonuniformEXT(sampler3D(sp_texture3D(id), sp_samplers[SP_SAMPLER(id)]))
#define sp_samplerCube(id) nonuniformEXT(samplerCube(sp_textureCube(id), sp_samplers[SP_SAMPLER(id)]))
#define sp_samplerCubeArray(id) nonuniformEXT(samplerCubeArray(sp_textureCubeArray(id), sp_samplers[SP_SAMPLER(id)]))
#define sp_sampler2DShadow(id) nonuniformEXT(sampler2DShadow(sp_texture2D(id), sp_shadow_samplers[SP_SAMPLER(id)]))

#endif

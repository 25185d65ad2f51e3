"""A device that is as awkward as Vulkan allows, in the ways that lavapipe and NVIDIA's driver are not."""

from syncproof_conformance.testdevice import Traits

AWKWARD = Traits(
    limits={
        "minStorageBufferOffsetAlignment": 256,
        "minUniformBufferOffsetAlignment": 256,
        "minTexelBufferOffsetAlignment": 256,
        "minAccelerationStructureScratchOffsetAlignment": 256,
        "shaderGroupBaseAlignment": 64,
        "nonCoherentAtomSize": 256,
        "bufferImageGranularity": 131072,
        "maxPushConstantsSize": 128,
        "maxUniformBufferRange": 16384,
        "maxTexelBufferElements": 65536,
        "maxColorAttachments": 4,
        "maxDrawIndirectCount": 1,
        "maxMemoryAllocationSize": 1 << 30,
        "maxTimelineSemaphoreValueDifference": 2**31 - 1,
        # Lower than Vulkan allows, so that small tests reach them.
        "maxMemoryAllocationCount": 64,
        "maxFramebufferWidth": 256,
        "maxFramebufferHeight": 256,
        "maxFramebufferLayers": 2,
        "maxRayDispatchInvocationCount": 1 << 16,
        "maxInstanceCount": 4,
        "maxGeometryCount": 4,
        "maxPrimitiveCount": 4,
    },
    lacks=("multiDrawIndirect", "geometryShader", "dualSrcBlend", "samplerMirrorClampToEdge"),
    timestamp_bits=36,
    copy_granularity=(0, 0, 0),
)

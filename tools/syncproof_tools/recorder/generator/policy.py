"""What the registry does not say: which calls and arguments are written down, and when."""

import re

from vulkan_object import Command

_QUESTIONS = re.compile(
    r"vkGet(DeviceQueue|FenceStatus|EventStatus|QueryPoolResults|SemaphoreCounterValue|SwapchainImages"
    r"|(Buffer|Image)MemoryRequirements|(Buffer|AccelerationStructure)DeviceAddress|ImageSubresourceLayout"
    r"|AccelerationStructureBuildSizes|(Memory|Semaphore|Fence)(Fd|Win32Handle))2?(KHR|EXT)?"
)
_OF_INSTANCES = re.compile(
    r"vk(CreateInstance|DestroyInstance|CreateDevice|EnumeratePhysicalDevices"
    r"|GetPhysicalDevice(QueueFamily|Memory)Properties2?(KHR)?)"
)

WRITTEN_BEFORE = re.compile(r"vk(Cmd|Free|QueueSubmit|QueueBindSparse|QueuePresent|SignalSemaphore|SetEvent)")
"""Besides those that return and fill in nothing: another thread can see their effect before they return."""
POLLS = re.compile(r"vk(GetFenceStatus|GetEventStatus|GetSemaphoreCounterValue|GetQueryPoolResults|Wait)")
"""A repetition with the same answer is left out."""
FRUITLESS = re.compile(r"vk(GetFenceStatus|Wait|AcquireNextImage)")
"""Left out when they return VK_NOT_READY or VK_TIMEOUT."""
BY_NAME_ONLY = re.compile(r"vkCmdSet(Viewport|Scissor)(WithCount)?(EXT)?$")
"""Frequent commands whose arguments decide no access."""

LEFT_OUT = {
    "pApplicationName",  # often the program's path
    "pClearValues",
    "pViewportState",
    "pResults",  # filled in after the call is written
    "VkInstanceCreateInfo.pNext",  # the loader's links, callbacks, and other layers' settings
    "VkDeviceCreateInfo.ppEnabledLayerNames",  # ignored, and so free to dangle
    "VkClearValue",
    "VkClearColorValue",
    "VkClearDepthStencilValue",
}
"""Members, parameters and types that are written as null. So is all that a `void *` points to, unless it is special."""

_TEMPLATE_DATA = "put_template_data({0}descriptorUpdateTemplate, {0}pData);"
SPECIAL = {
    "VkShaderModuleCreateInfo.pCode": "put_shader({0}pCode, {0}codeSize);",
    "VkShaderCreateInfoEXT.pCode": (
        "put_shader({0}codeType == VK_SHADER_CODE_TYPE_SPIRV_EXT ? {0}pCode : NULL, {0}codeSize);"
    ),
    "VkSpecializationInfo.pData": "put_bytes({0}pData, {0}dataSize);",
    "vkCmdPushConstants.pValues": "put_bytes({0}pValues, {0}size);",
    "VkPushConstantsInfo.pValues": "put_bytes({0}pValues, {0}size);",
    "VkPushDescriptorSetWithTemplateInfo.pData": _TEMPLATE_DATA,
    "vkCmdPushDescriptorSetWithTemplate.pData": _TEMPLATE_DATA,
    "vkUpdateDescriptorSetWithTemplate.pData": _TEMPLATE_DATA,
}
"""Statements that write a value; {0} is what precedes the name of a member."""

_SHARED = "{0}%s == VK_SHARING_MODE_CONCURRENT"
ONLY_IF = {
    "VkWriteDescriptorSet.pImageInfo": "list_of({0}descriptorType) == IMAGE_INFOS",
    "VkWriteDescriptorSet.pBufferInfo": "list_of({0}descriptorType) == BUFFER_INFOS",
    "VkWriteDescriptorSet.pTexelBufferView": "list_of({0}descriptorType) == BUFFER_VIEWS",
    "VkDescriptorSetLayoutBinding.pImmutableSamplers": "{0}descriptorType <= VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER",
    "VkBufferCreateInfo.pQueueFamilyIndices": _SHARED % "sharingMode",
    "VkImageCreateInfo.pQueueFamilyIndices": _SHARED % "sharingMode",
    "VkSwapchainCreateInfoKHR.pQueueFamilyIndices": _SHARED % "imageSharingMode",
    "VkFramebufferCreateInfo.pAttachments": "!({0}flags & 1)",  # imageless
    "vkCmdDrawMultiEXT.pVertexInfo": "{0}drawCount",
    "vkCmdDrawMultiIndexedEXT.pIndexInfo": "{0}drawCount",
}
"""When a pointer means something. Any other that the registry marks `noautovalidity` is tested before it is read."""

STRIDED = {"vkCmdDrawMultiEXT.pVertexInfo", "vkCmdDrawMultiIndexedEXT.pIndexInfo"}
INNER_LENGTHS = {
    "ppGeometries": "1",
    "ppBuildRangeInfos": "pInfos[i0].geometryCount",
    "ppMaxPrimitiveCounts": "pInfos[i0].geometryCount",
}
"""Of each array in an array of pointers. Others of that shape are left out."""

AFTER_SUCCESS = {"vkCreateDescriptorUpdateTemplate": "keep_template(*pDescriptorUpdateTemplate, pCreateInfo);"}


def is_recorded(command: Command) -> bool:
    if not command.device:
        return bool(_OF_INSTANCES.fullmatch(command.name))
    return not command.name.startswith("vkGet") or bool(_QUESTIONS.fullmatch(command.name))

"""What a device can do with an image format."""

from syncproof.vulkan.device import Device
from syncproof.vulkan.names import constant

_FEATURE_FOR_USAGE = {
    "TRANSFER_SRC": "TRANSFER_SRC",
    "TRANSFER_DST": "TRANSFER_DST",
    "SAMPLED": "SAMPLED_IMAGE",
    "STORAGE": "STORAGE_IMAGE",
    "COLOR_ATTACHMENT": "COLOR_ATTACHMENT",
    "DEPTH_STENCIL_ATTACHMENT": "DEPTH_STENCIL_ATTACHMENT",
}


def has_feature(device: Device, format: str, feature: str) -> bool:
    """`feature` is the short name of a VkFormatFeatureFlagBits2, such as `BLIT_SRC`."""
    return bool(device.adapter.format_features(format) & constant("FORMAT_FEATURE_2", feature))


def supported_usage(device: Device, format: str) -> set[str]:
    """The short names of the usage flags that an image of this format may have."""
    return {usage for usage, feature in _FEATURE_FOR_USAGE.items() if has_feature(device, format, feature)}

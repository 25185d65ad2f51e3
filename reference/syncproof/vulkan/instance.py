"""A Vulkan instance over the toolchain's loader, with the validation layer and what it says."""

import ctypes
import functools
import os
from dataclasses import dataclass
from typing import Any, Protocol

from syncproof.vulkan.api import (
    API_VERSION_1_3,
    NULL,
    Functions,
    Handle,
    Struct,
    VulkanError,
    array,
    chain,
    ffi,
    lib,
    listed,
    new,
    output,
    text,
)
from syncproof.vulkan.names import flags
from syncproof.vulkan.toolchain import ADVICE, toolchain
from syncproof_model.documents import Unavailable

VALIDATION_LAYER = "VK_LAYER_KHRONOS_validation"

_LAYER_SETTINGS = {
    "validate_core": True,
    "validate_sync": True,
    "syncval_submit_time_validation": True,
    "syncval_shader_accesses_heuristic": True,  # without it, no access by a shader is checked
    "syncval_message_extra_properties": True,
    "enable_message_limit": False,  # or a fault goes unreported after its tenth time on one instance
    "check_shaders_caching": False,  # or the layer writes a file into the user's cache
}
# The layer's instrumentation of shaders, cut down to its check of device addresses.
_ADDRESS_SETTINGS = {
    "gpuav_enable": True,
    "gpuav_safe_mode": True,  # the access is left out, so that it cannot crash the process
    **dict.fromkeys(
        [
            "gpuav_descriptor_checks",
            "gpuav_post_process_descriptor_indexing",
            "gpuav_buffers_validation",
            "gpuav_shader_sanitizer",
            "gpuav_vertex_attribute_fetch_oob",
            "gpuav_validate_ray_query",
            "gpuav_mesh_shading",
        ],
        False,
    ),
}
_ABOUT_SETTINGS = ("VALIDATION-SETTINGS", "WARNING-Setting-Limit-Adjusted")
_PORTABILITY = "VK_KHR_portability_enumeration"  # without it, the loader hides drivers such as MoltenVK
_OPTIONAL_EXTENSIONS = (
    _PORTABILITY,
    "VK_EXT_debug_utils",
    "VK_KHR_surface",
    "VK_EXT_headless_surface",
    "VK_KHR_xcb_surface",
    "VK_KHR_xlib_surface",
    "VK_KHR_wayland_surface",
    "VK_KHR_win32_surface",
)


@dataclass(frozen=True)
class Message:
    """A warning or error from the validation layer. `id` is a VUID or a name such as SYNC-HAZARD-READ-AFTER-WRITE."""

    id: str
    text: str
    labels: tuple[str, ...] = ()
    """The debug labels that were open in the command buffer."""

    def __str__(self) -> str:
        return f"{self.id}: {self.text}"


class Driver(Protocol):
    """A driver that is handed to the loader directly, and is then the instance's only one."""

    @property
    def entry(self) -> Any:
        """Its vkGetInstanceProcAddr, as a cffi function pointer."""


class Lavapipe:
    """The toolchain's software driver."""

    def __init__(self) -> None:
        self.entry = _load(toolchain().lavapipe, "vk_icdGetInstanceProcAddr")


class Instance:
    """An instance over `driver`, or over the machine's own drivers. With `validate`, `messages` fills as it is used.

    On a machine with no driver of its own, the second kind has a null `handle` and no physical devices.
    """

    def __init__(self, driver: Driver | None = None, *, validate: bool = True, check_addresses: bool = False) -> None:
        self.checks_addresses = validate and check_addresses
        self.messages: list[Message] = []
        self._driver = driver  # a driver written in Python must outlive the instance
        self._callback = ffi.callback("PFN_vkDebugUtilsMessengerCallbackEXT", self._collect)
        get_proc_addr = _loader()
        loader = Functions(get_proc_addr, NULL)
        if validate:
            _require_layer(loader)
        self.extensions = _optional_extensions(loader, driver)
        self.handle, self._messenger = NULL, None
        try:
            self.handle = output("VkInstance", loader.vkCreateInstance, self._create_info(validate), NULL)
        except VulkanError as error:
            if driver is None and error.result == lib.VK_ERROR_INCOMPATIBLE_DRIVER:
                return
            raise Unavailable(f"No Vulkan 1.3 driver could be started: {error}. {ADVICE}") from error
        self.vk = Functions(get_proc_addr, self.handle)
        if validate:
            create = self.vk.vkCreateDebugUtilsMessengerEXT
            self._messenger = output("VkDebugUtilsMessengerEXT", create, self.handle, self._messenger_info(), NULL)

    def physical_devices(self) -> list[Handle]:
        if self.handle == NULL:
            return []
        return listed("VkPhysicalDevice", self.vk.vkEnumeratePhysicalDevices, self.handle)

    def take_messages(self) -> list[Message]:
        """What the layer has said since the last call."""
        taken = self.messages[:]
        del self.messages[: len(taken)]
        return taken

    def close(self) -> None:
        if self._messenger is not None:
            self.vk.vkDestroyDebugUtilsMessengerEXT(self.handle, self._messenger, NULL)
        if self.handle != NULL:
            self.vk.vkDestroyInstance(self.handle, NULL)

    def _create_info(self, validate: bool) -> Struct:
        extensions, links = sorted(self.extensions), []
        if validate:
            extensions.append("VK_EXT_layer_settings")
            links.append(_layer_settings(_LAYER_SETTINGS | (_ADDRESS_SETTINGS if self.checks_addresses else {})))
        if self.checks_addresses:  # the layer remarks on its settings while it starts, and would print that
            links.append(self._messenger_info())
        if self._driver:
            extensions.append("VK_LUNARG_direct_driver_loading")
            entry = ffi.cast("PFN_vkGetInstanceProcAddrLUNARG", self._driver.entry)
            only = lib.VK_DIRECT_DRIVER_LOADING_MODE_EXCLUSIVE_LUNARG
            driver = new("VkDirectDriverLoadingInfoLUNARG", pfnGetInstanceProcAddr=entry)
            links.append(new("VkDirectDriverLoadingListLUNARG", mode=only, pDrivers=[driver]))
        info = new(
            "VkInstanceCreateInfo",
            flags=lib.VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR * (_PORTABILITY in self.extensions),
            pApplicationInfo=new("VkApplicationInfo", pEngineName="syncproof", apiVersion=API_VERSION_1_3),
            ppEnabledLayerNames=[VALIDATION_LAYER] if validate else [],
            ppEnabledExtensionNames=extensions,
        )
        return chain(info, *links)

    def _messenger_info(self) -> Struct:
        return new(
            "VkDebugUtilsMessengerCreateInfoEXT",
            messageSeverity=flags("DEBUG_UTILS_MESSAGE_SEVERITY", ["WARNING", "ERROR"]),
            messageType=flags("DEBUG_UTILS_MESSAGE_TYPE", ["VALIDATION"]),
            pfnUserCallback=self._callback,
        )

    def _collect(self, _severity: int, _types: int, data: Struct, _user: Any) -> bool:
        name = text(data.pMessageIdName) if data.pMessageIdName else ""
        labels = tuple(text(data.pCmdBufLabels[n].pLabelName) for n in range(data.cmdBufLabelCount))
        if not (self.checks_addresses and name in _ABOUT_SETTINGS):
            self.messages.append(Message(name, text(data.pMessage), labels))
        return False  # the command goes ahead


def _loader() -> Any:
    tools = toolchain()
    # We choose devices ourselves. Mesa's layer for that would reorder them, and complains where there is no desktop.
    os.environ.setdefault("NODEVICE_SELECT", "1")
    if tools.layers:
        # The loader takes the first layer of a name that it finds, and VK_LAYER_PATH replaces all its other paths.
        variable = "VK_LAYER_PATH" if "VK_LAYER_PATH" in os.environ else "VK_ADD_LAYER_PATH"
        paths = [str(tools.layers), *filter(None, os.environ.get(variable, "").split(os.pathsep))]
        os.environ[variable] = os.pathsep.join(dict.fromkeys(paths))
    return _load(tools.loader, "vkGetInstanceProcAddr")


@functools.cache
def _load(library: str, symbol: str) -> Any:
    try:
        function = getattr(ctypes.CDLL(library), symbol)
    except OSError as error:
        raise Unavailable(f"Cannot load {library}: {error}. {ADVICE}") from error
    return ffi.cast("PFN_vkGetInstanceProcAddr", ctypes.cast(function, ctypes.c_void_p).value)


def _require_layer(loader: Functions) -> None:
    layers = listed("VkLayerProperties", loader.vkEnumerateInstanceLayerProperties)
    if VALIDATION_LAYER not in (text(layer.layerName) for layer in layers):
        raise Unavailable(f"The Khronos validation layer is not installed. {ADVICE}")


def _optional_extensions(loader: Functions, driver: Driver | None) -> frozenset[str]:
    """The loader knows nothing yet of a driver that is handed to it, so that one is asked itself."""
    source = Functions(driver.entry, NULL) if driver else loader
    offered = listed("VkExtensionProperties", source.vkEnumerateInstanceExtensionProperties, NULL)
    return frozenset({"VK_EXT_debug_utils", *(text(item.extensionName) for item in offered)} & {*_OPTIONAL_EXTENSIONS})


def _layer_settings(values: dict[str, bool]) -> Struct:
    settings = [
        new(
            "VkLayerSettingEXT",
            pLayerName=VALIDATION_LAYER,
            pSettingName=name,
            type=lib.VK_LAYER_SETTING_TYPE_BOOL32_EXT,
            valueCount=1,
            pValues=array("VkBool32", [value]),
        )
        for name, value in values.items()
    ]
    return new("VkLayerSettingsCreateInfoEXT", pSettings=settings)

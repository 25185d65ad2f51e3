"""A task graph library for Vulkan: declare, compile, execute."""

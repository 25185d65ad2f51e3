"""Facts of Vulkan, as data: stages, accesses, layouts, formats and their names."""

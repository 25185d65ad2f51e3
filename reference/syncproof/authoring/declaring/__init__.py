"""What a graph holds while it is being declared: plain data, with no Vulkan object behind it yet."""

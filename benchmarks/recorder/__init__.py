"""What recording costs, beside the Khronos layer."""

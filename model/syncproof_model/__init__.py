"""The model of Vulkan synchronization: documents, tables, and the two engines that judge a plan."""

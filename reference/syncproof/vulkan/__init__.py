"""The Vulkan back end. Importing any of it fetches and loads nothing: that happens when an instance is created."""

"""ComfyUI loads this folder from its custom_nodes, and reads these two names."""

from .nodes import ApplyLook, ChainRecipe, Stylize

NODE_CLASS_MAPPINGS = {"CascadeStylize": Stylize, "CascadeApplyLook": ApplyLook, "CascadeChainRecipe": ChainRecipe}
NODE_DISPLAY_NAME_MAPPINGS = {
    "CascadeStylize": "Stylize (cascade-style)",
    "CascadeApplyLook": "Apply a look (cascade-style)",
    "CascadeChainRecipe": "Chain a recipe (cascade-style)",
}

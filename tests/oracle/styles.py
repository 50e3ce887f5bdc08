"""Other ways to write a layer, which change nothing that it computes."""


def styles_of(layer, front_end):
    """Those that the front end has for this layer."""
    if layer.chunks > 1 or layer.ceil:
        return []
    is_dense = layer.kind in ("conv", "lift", "group_conv", "transposed") and layer.groups == 1
    is_tiling = is_dense and layer.size == layer.stride and not layer.dilation and max(layer.size) > 1
    is_sliding = is_dense and layer.kind != "transposed"
    if front_end == "onnx":
        fitting = {
            "shuffle": is_tiling and len(layer.size) == 2 and layer.size[0] == layer.size[1],
            "einsum": is_sliding and max(layer.size + layer.stride) == 1,
        }
    else:
        is_padded = layer.kind in ("conv", "avg") and layer.mode == "zeros" and layer.padding != "valid"
        fitting = {
            "shuffle": is_tiling or (layer.kind, layer.op) == ("upsample", "nearest"),
            "einsum": is_sliding,
            "unfold": layer.kind in ("max", "avg"),
            "in place": is_padded or (layer.kind, layer.op) in (("activation", "relu"), ("parallel", "add")),
        }
    return [style for style, fits in fitting.items() if fits]


def is_well_styled(layer, front_end):
    return not layer.style or layer.style in styles_of(layer, front_end)


def restyled(layer, front_end, rng):
    """The layer, perhaps written otherwise. Few layers can be shuffles, so those nearly always are."""
    styles = styles_of(layer, front_end)
    if "shuffle" in styles and rng.random() < 0.7:
        return layer.but(style="shuffle")
    return layer.but(style=rng.choice(styles) if styles and rng.random() < 0.4 else "")

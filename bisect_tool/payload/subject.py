"""Loading the model and its inputs."""

from __future__ import annotations

import importlib.util
import os
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

import torch

# The inputs that are made up for a library's model are small, to keep the check quick.
SEQUENCE_LENGTH = 64
BATCH = 2
# ImageNet's image shape, for a model that does not state its own.
IMAGE_CHANNELS = 3
IMAGE_SIZE = 224
# The error is quoted in a message of one line.
LONGEST_QUOTE = 150


class UnusableError(Exception):
    """The user's files are at fault, whatever the commit."""


class Built(NamedTuple):
    """A model with its inputs: one value, a sequence of them, a mapping of keywords, or None."""

    model: Any
    inputs: Any


class Inputs(NamedTuple):
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


def _from_file(path: str) -> Built:
    sys.path.insert(0, os.path.dirname(path))
    spec = importlib.util.spec_from_file_location("bisect_acc_model", path)
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    sys.modules[spec.name] = module  # Dynamo imports it by name

    # No bytecode may be written beside the user's file, which may be in their checkout.
    earlier_setting = sys.dont_write_bytecode
    sys.dont_write_bytecode = True
    spec.loader.exec_module(module)
    sys.dont_write_bytecode = earlier_setting

    if not callable(getattr(module, "build", None)):
        raise UnusableError(f"{path} must define build(), which returns (module, inputs)")
    built = module.build()
    if not isinstance(built, (tuple, list)) or len(built) != 2 or not callable(built[0]):
        raise UnusableError(f"build() in {path} must return (module, inputs), not {type(built).__name__}")
    return Built(*built)


def _from_timm(name: str, batch: int) -> Built:
    import timm

    names_its_weights = "." in name  # as `resnet18.a1_in1k` does
    model = timm.create_model(name, pretrained=timm.is_model_pretrained(name) or names_its_weights)
    images = torch.randn(batch, *model.default_cfg["input_size"])
    return Built(model, (images,))


def _from_torchvision(name: str, batch: int) -> Built:
    import torchvision

    architecture, _, weights = name.partition(".")
    model = torchvision.models.get_model(architecture, weights=weights or None)
    images = torch.randn(batch, IMAGE_CHANNELS, IMAGE_SIZE, IMAGE_SIZE)
    return Built(model, (images,))


def _from_hub(name: str, batch: int) -> Built:
    import transformers

    config = transformers.AutoConfig.from_pretrained(name)
    classes = [getattr(transformers, architecture, None) for architecture in config.architectures or []]
    model_class = next(filter(None, classes), transformers.AutoModel)
    model = model_class.from_pretrained(name).float()
    model.config.use_cache = False

    if model.main_input_name == "pixel_values":
        channels = getattr(config, "num_channels", IMAGE_CHANNELS)
        size = getattr(config, "image_size", IMAGE_SIZE)
        return Built(model, {"pixel_values": torch.randn(batch, channels, size, size)})
    if model.main_input_name != "input_ids":
        return Built(model, None)
    tokens = torch.randint(0, config.vocab_size, (batch, SEQUENCE_LENGTH))
    if config.is_encoder_decoder:
        return Built(model, {"input_ids": tokens, "decoder_input_ids": tokens})
    return Built(model, {"input_ids": tokens})


LIBRARIES = {"timm": _from_timm, "hf": _from_hub, "torchvision": _from_torchvision}


def read_tensors(path: str) -> Any:
    """Returns a `.pt` or `.npz` file's tensors. Arrays named arr_0, arr_1... are positional; the rest are keywords."""
    try:
        if not path.endswith(".npz"):
            return torch.load(path, map_location="cpu", weights_only=True)
        import numpy

        with numpy.load(path, allow_pickle=False) as archive:
            tensors = {name: torch.from_numpy(archive[name]) for name in archive.files}
    except Exception as error:
        first_line = str(error).strip().partition("\n")[0]
        reason = f"{type(error).__name__}: {first_line[:LONGEST_QUOTE]}"
        raise UnusableError(f"cannot read {path} as tensors only: {reason}") from error
    if all(name.startswith("arr_") for name in tensors):
        return tuple(tensors.values())
    return tensors


def _as_arguments(inputs: Any) -> Inputs:
    if isinstance(inputs, Mapping):
        return Inputs((), dict(inputs))
    if isinstance(inputs, (tuple, list)):
        return Inputs(tuple(inputs), {})
    return Inputs((inputs,), {})


def load(case: dict[str, Any]) -> tuple[Any, Inputs]:
    """Returns the case's model, and the arguments to call it with."""
    library, _, name = case["model"].partition(":")
    batch = case["batch_size"]
    if library in LIBRARIES:
        model, given = LIBRARIES[library](name, batch or BATCH)
    else:
        model, given = _from_file(case["model"])
    if case["inputs"]:
        given = read_tensors(case["inputs"])
    if given is None and library in LIBRARIES:
        raise UnusableError(f"no inputs can be made up for {name}; give --inputs FILE")

    inputs = _as_arguments(given)
    if batch and library not in LIBRARIES:
        inputs = _with_batch(inputs, batch)
    return model, inputs


def map_tensors(function: Any, value: Any) -> Any:
    """Returns the same structure, with the function applied to each tensor in it."""
    if isinstance(value, torch.Tensor):
        return function(value)
    if isinstance(value, dict):
        return type(value)({key: map_tensors(function, item) for key, item in value.items()})
    if not isinstance(value, (list, tuple)):
        return value
    items = [map_tensors(function, item) for item in value]
    if hasattr(value, "_fields"):  # a named tuple
        return type(value)(*items)
    return type(value)(items)


def tensors_in(value: Any) -> list[Any]:
    found: list[Any] = []
    map_tensors(found.append, value)
    return found


def batch_size_of(inputs: Inputs, default: int) -> int:
    """Returns the size of the first dimension of the first input that is not a scalar."""
    for tensor in tensors_in(inputs):
        if tensor.ndim:
            return len(tensor)
    return default


def _with_batch(inputs: Inputs, batch: int) -> Any:
    """Returns the inputs with rows repeated or dropped to fit the batch size."""
    present = batch_size_of(inputs, default=0)
    rows = torch.arange(batch) % max(present, 1)

    def resized(tensor: Any) -> Any:
        if tensor.ndim and len(tensor) == present:
            return tensor[rows]
        return tensor

    return map_tensors(resized, inputs)

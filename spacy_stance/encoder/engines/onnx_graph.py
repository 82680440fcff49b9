"""Writes an ONNX graph operator by operator, with no tracing."""

from collections.abc import Sequence
from pathlib import Path
from types import TracebackType
from typing import Self

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper
from torch import Tensor

type Operand = str | Tensor | NDArray[np.generic]
"""The name of a value in the graph, or a constant."""

_OPSETS = {"": 21, "com.microsoft": 1}
_IR_VERSION = 10
_MAX_INLINE_BYTES = 1024
_ALIGNMENT = 4096


class GraphWriter:
    """A context manager that collects operators, and writes their graph when it exits.

    Large constants are streamed to a `.data` file that ONNX Runtime memory-maps.

    Args:
        path: The path of the ONNX file to write.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._data_path = path.with_suffix(".data")
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []
        self._inputs: dict[str, ValueInfoProto] = {}
        self._outputs: list[ValueInfoProto] = []

    def __enter__(self) -> Self:
        self._data_file = self._data_path.open("wb")
        return self

    def __exit__(
        self,
        error_type: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._data_file.close()
        if error is None:
            inputs = list(self._inputs.values())
            graph = helper.make_graph(self._nodes, "layers", inputs, self._outputs, self._constants)
            opsets = [helper.make_opsetid(*opset) for opset in _OPSETS.items()]
            model = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)
            self._path.write_bytes(model.SerializeToString())

    def add_input(self, name: str, dtype: type[np.generic]) -> str:
        """Declare an input of dynamic shape, unless it is already declared, and return its name.

        Args:
            name: The input's name.
            dtype: The input's element type.
        """
        element_type = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self._inputs[name] = helper.make_tensor_value_info(name, element_type, None)
        return name

    def add_output(self, name: str) -> None:
        """Declare the next output of the graph.

        Args:
            name: The name of an fp32 value.
        """
        self._outputs.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, None))

    def add_node(
        self, operator: str, *operands: Operand, **attributes: float | Sequence[int]
    ) -> str:
        """Add an operator, and return the name of its result.

        Args:
            operator: The operator type, prefixed with its domain if non-standard, as in
                "com.microsoft.QGemm".
            *operands: The operator's inputs.
            **attributes: The operator's attributes.
        """
        domain, _, op_type = operator.rpartition(".")
        inputs = [x if isinstance(x, str) else self.add_constant(x) for x in operands]
        name = f"{op_type}_{len(self._nodes)}"
        node = helper.make_node(op_type, inputs, [name], name, domain=domain, **attributes)
        self._nodes.append(node)
        return name

    def add_reshape(self, x: str, *shape: int) -> str:
        """Add a Reshape operator, and return the name of its result.

        Args:
            x: The name of the value to reshape.
            *shape: The new shape, in which one size may be -1.
        """
        return self.add_node("Reshape", x, np.array(shape, np.int64))

    def add_constant(self, value: Tensor | NDArray[np.generic]) -> str:
        """Add an initializer, and return its name.

        Args:
            value: The initializer's data.
        """
        array = value.detach().numpy() if isinstance(value, Tensor) else value
        name = f"constant_{len(self._constants)}"
        if array.nbytes <= _MAX_INLINE_BYTES:
            self._constants.append(numpy_helper.from_array(array, name))
            return name
        self._data_file.write(bytes(-self._data_file.tell() % _ALIGNMENT))
        offset = self._data_file.tell()
        self._data_file.write(np.ascontiguousarray(array).data)
        tensor = TensorProto(
            name=name,
            dims=array.shape,
            data_type=helper.np_dtype_to_tensor_dtype(array.dtype),
            data_location=TensorProto.EXTERNAL,
        )
        entries = {"location": self._data_path.name, "offset": offset, "length": array.nbytes}
        for key, entry in entries.items():
            tensor.external_data.add(key=key, value=str(entry))
        self._constants.append(tensor)
        return name

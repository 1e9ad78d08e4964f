"""Writes one event file into a folder, with scalars in each form that TensorBoard knows, among other things."""

import math
import sys

import numpy as np
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.histogram.summary_v2 import histogram_pb
from tensorboard.plugins.scalar.summary_v2 import scalar_pb
from tensorboard.plugins.text.summary_v2 import text_pb
from tensorboard.summary.writer.event_file_writer import EventFileWriter
from tensorboard.util.tensor_util import make_tensor_proto

writer = EventFileWriter(sys.argv[1])


def write(step, *values, wall_time=1e9):
    writer.add_event(Event(step=step, wall_time=wall_time, summary=Summary(value=values)))


def declared(tag, array):
    return Summary.Value(tag=tag, tensor=make_tensor_proto(array), metadata=scalar_pb(tag, 0).value[0].metadata)


write(0, Summary.Value(tag="simple", simple_value=0))
write(-1, Summary.Value(tag="simple", simple_value=math.nan), wall_time=math.inf)
write(2, *scalar_pb("tensor", 0.5).value)
write(3, Summary.Value(tag="tensor", tensor=make_tensor_proto(np.float32(-math.inf))))
write(4, declared("double", np.float64(0.1)))
packed = declared("content", np.float32(0))
packed.tensor.ClearField("float_val")
packed.tensor.tensor_content = np.float32(2.5).tobytes()
write(1 << 40, packed)

write(5, declared("pair", np.ones(2, np.float32)), Summary.Value(tag="other", tensor=make_tensor_proto(np.float32(1))))
write(5, *text_pb("text", "four").value, *histogram_pb("histogram", [1.0]).value)
image = Summary.Value(tag="image", image=Summary.Image(encoded_image_string=bytes(int(sys.argv[2]))))
write(6, Summary.Value(tag="before", simple_value=1), image, Summary.Value(tag="after", simple_value=2))
writer.close()

"""The client's side of the `externalgrpc` protocol, with only the fields that the lab reads."""

from typing import Any

import grpc
from google.protobuf import message_factory
from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field
from google.protobuf.descriptor_pb2 import FileDescriptorProto

SERVICE = "/clusterautoscaler.cloudprovider.v1.externalgrpc.CloudProvider"
TIMEOUT = 60
SCALARS = {"string": Field.TYPE_STRING, "int": Field.TYPE_INT32}
# A field is "NUMBER NAME TYPE", with a star after the type if it repeats.
MESSAGES = {
    "Nothing": [],
    "Id": ["1 id string"],
    "Groups": ["1 groups Group*"],
    "Group": ["1 id string", "2 min int", "3 max int"],
    "Size": ["1 size int"],
    "Increase": ["1 delta int", "2 id string"],
    "Delete": ["1 nodes NodeName*", "2 id string"],
    "NodeName": ["1 provider_id string", "2 name string"],
    "Instances": ["1 instances Instance*"],
    "Instance": ["1 id string"],
    "Template": ["2 node Node"],
    "Node": ["1 metadata Metadata"],
    "Metadata": ["11 labels Label*"],
    "Label": ["1 key string", "2 value string"],
}


def message_classes() -> dict[str, Any]:
    file = FileDescriptorProto(name="provider", syntax="proto3")
    for message_name, lines in MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for number, name, kind in map(str.split, lines):
            label = Field.LABEL_REPEATED if kind.endswith("*") else Field.LABEL_OPTIONAL
            field = message.field.add(name=name, number=int(number), label=label)
            field.type = SCALARS.get(kind, Field.TYPE_MESSAGE)
            if kind not in SCALARS:
                field.type_name = f".{kind.removesuffix('*')}"
    return message_factory.GetMessages([file])


CLASSES = message_classes()


class Provider:
    def __init__(self, address: str) -> None:
        # The default authority would be the socket's path, which is no host name.
        self.channel = grpc.insecure_channel(address, [("grpc.default_authority", "localhost")])

    def call(self, method: str, request: str, reply: str, **fields: Any) -> Any:
        body = CLASSES[request](**fields).SerializeToString()
        answer = self.channel.unary_unary(f"{SERVICE}/{method}")(body, TIMEOUT, wait_for_ready=True)
        return CLASSES[reply].FromString(answer)

    def groups(self) -> list[Any]:
        self.call("Refresh", "Nothing", "Nothing")
        return list(self.call("NodeGroups", "Nothing", "Groups").groups)

    def size(self, group: str) -> int:
        return self.call("NodeGroupTargetSize", "Id", "Size", id=group).size

    def instances(self, group: str) -> set[str]:
        return {it.id for it in self.call("NodeGroupNodes", "Id", "Instances", id=group).instances}

    def labels(self, group: str) -> dict[str, str]:
        node = self.call("NodeGroupTemplateNodeInfo", "Id", "Template", id=group).node
        return {label.key: label.value for label in node.metadata.labels}

    def increase(self, group: str, delta: int) -> None:
        self.call("NodeGroupIncreaseSize", "Increase", "Nothing", id=group, delta=delta)

    def delete(self, group: str, name: str, provider_id: str) -> None:
        nodes = [{"name": name, "provider_id": provider_id}]
        self.call("NodeGroupDeleteNodes", "Delete", "Nothing", id=group, nodes=nodes)

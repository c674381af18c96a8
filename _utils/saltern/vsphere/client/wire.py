"""SOAP to and from plain data. This is the only module that uses pyvmomi.

A data object is a dict with its type under "_type", and a managed object is a `Ref`. pyvmomi
knows the schema and writes the requests. Replies are decoded here: its own parser is many times
slower, and returns objects that Salt cannot send.
"""

import base64
import functools
import importlib
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, ParseError, XMLPullParser
from xml.sax.saxutils import escape

from saltern.errors import SalternError

NAMESPACE = "urn:vim25"
# Storage policies have a service of their own, in which every name begins with "Pbm".
_PBM, _PBM_VERSION = "urn:pbm", "pbm.version.version11"
_TAG = f"{{{NAMESPACE}}}"
_XSI_TYPE = "{http://www.w3.org/2001/XMLSchema-instance}type"
_SOAP_FAULT = "{http://schemas.xmlsoap.org/soap/envelope/}Fault"

Decoder = Callable[[Element], Any]


class Ref(NamedTuple):
    """A managed object."""

    type: str
    id: str


class Long(int):
    """An integer that must go back as xsd:long where the API takes any type."""

    __slots__ = ()


class Fault(SalternError):
    """A refusal by the server."""

    def __init__(self, kind: str, message: str = "", details: Mapping[str, str] | None = None):
        self.kind, self.details = kind, details or {}
        super().__init__(message or kind)


@functools.cache
def schema() -> Any:
    """pyvmomi's type tables. Imported late, so a minion that never calls does not need them."""
    try:
        importlib.import_module("pyVmomi.SoapAdapter")
    except ImportError:
        raise SalternError(
            "pyvmomi is not installed on this minion. Run: salt-pip install pyvmomi"
        ) from None
    return sys.modules["pyVmomi.VmomiSupport"]


def newest_common_version(document: bytes) -> str:
    """Choose from what /sdk/vimServiceVersions.xml offers."""
    offered = {found.decode() for found in re.findall(rb"<version>([\w.]+)</version>", document)}
    for version in schema().GetServiceVersions("vim25"):
        if schema().versionIdMap[version] in offered:
            return version
    raise SalternError("the server offers no version of the vSphere API that pyvmomi knows")


@functools.cache
def _serializer(version: str) -> Any:
    schema()
    return sys.modules["pyVmomi.SoapAdapter"].SoapStubAdapter(version=version)


def address_of(service_instance: Any) -> str:
    """The `host:port` of another program's connection."""
    return service_instance._stub.host


def is_storage_policy(name: str) -> bool:
    return name.startswith("Pbm")


def _namespace(name: str) -> str:
    return _PBM if is_storage_policy(name) else NAMESPACE


def with_session(body: bytes, cookie: str) -> bytes:
    """The service for storage policies takes vCenter's session in a SOAP header."""
    found = re.search(r'vmware_soap_session="?([^";]*)', cookie)
    header = f"<vcSessionCookie>{escape(found[1]) if found else ''}</vcSessionCookie>"
    start = b"<soapenv:Body>"
    return body.replace(start, f"<soapenv:Header>{header}</soapenv:Header>".encode() + start, 1)


def request(
    version: str, this: Ref, method: str, arguments: Mapping[str, Any]
) -> tuple[str, bytes]:
    """Return the SOAPAction and the body."""
    info = schema().GetWsdlMethod(_namespace(method), method).info
    version = _PBM_VERSION if is_storage_policy(method) else version
    assert set(arguments) <= {param.name for param in info.params}, (method, list(arguments))
    values = [_encode(version, arguments.get(param.name), param.type) for param in info.params]
    serializer = _serializer(version)
    try:
        body = serializer.SerializeRequest(_encode(version, this), info, values)
    except schema().GetVmodlType("vmodl.fault.MethodNotFound"):
        raise SalternError(f"this version of vSphere has no {method}") from None
    # XML parsers turn a bare CRLF into LF, and a state would then never find its text in place.
    return serializer.versionId, body.replace(b"\r", b"&#13;")


def _encode(version: str, value: Any, kind: Any = object) -> Any:
    if value is None:
        return None
    if isinstance(value, Ref):
        return _vmodl(value.type)(value.id)
    if isinstance(value, Mapping):
        built = (_vmodl(value["_type"]) if "_type" in value else kind)()
        for name, inner in value.items():
            if name != "_type" and inner is not None:
                setattr(built, name, _encode(version, inner, _field_type(version, built, name)))
        return built
    if isinstance(value, list | tuple):
        return kind([_encode(version, item, kind.Item) for item in value])
    if isinstance(value, Long):
        return schema().vmodlTypes["long"](value)
    if kind is type:
        return _vmodl(value)
    # These two were decoded as text, and now go back.
    if kind is datetime:
        return sys.modules["pyVmomi.Iso8601"].ParseISO8601(value)
    if kind is schema().binary:
        return kind(base64.b64decode(value))
    return value if kind is object else kind(value)


def _field_type(version: str, built: Any, name: str) -> Any:
    field = f"{built._wsdlName}.{name}"
    try:
        info = built._GetPropertyInfo(name)
    except AttributeError:
        raise SalternError(f"pyvmomi lacks {field}. Run: salt-pip install -U pyvmomi") from None
    # pyvmomi would leave it out of the request, and say nothing.
    if not schema().IsChildVersion(version, info.version):
        raise SalternError(f"this version of vSphere has no {field}")
    return info.type


@functools.cache
def _vmodl(name: str) -> Any:
    return schema().GetWsdlType(_namespace(name), name)


def reply(method: str, chunks: Iterable[bytes]) -> Any:
    """Decode the result, or raise the `Fault`."""
    parser: Any = XMLPullParser(events=("end",))
    objects, root, wanted = [], Element("none"), _TAG + "objects"
    try:
        for chunk in chunks:
            parser.feed(chunk)
            for _, root in parser.read_events():
                # As a tree, a thousand hosts' options take a gigabyte: keep one object at a time.
                if root.tag == wanted:
                    objects.append(_object_content(root))
                    root.clear()
        parser.close()
        for _, root in parser.read_events():  # noqa: B007
            pass
        answer = root[-1][0]
    except (ParseError, IndexError):
        raise SalternError(f"the answer to {method} is not SOAP") from None
    if answer.tag == _SOAP_FAULT:
        raise _fault(answer.find("detail/*"), answer.findtext("faultstring"))
    if method.endswith("RetrievePropertiesEx"):
        return objects, answer.findtext(f"*/{_TAG}token")
    kind = schema().GetWsdlMethod(_namespace(method), method).info.result
    if issubclass(kind, list):
        return [_decode(child, _decoder(kind.Item)) for child in answer]
    return _decode(answer[0], _decoder(kind)) if len(answer) else None


def _object_content(element: Element) -> tuple[Ref, dict[str, Any]]:
    """An object's properties by path. One that could not be read holds its `Fault`."""
    values: dict[str, Any] = {}
    for entry in element.iterfind(_TAG + "propSet"):
        if (value := entry.find(_TAG + "val")) is not None:
            values[sys.intern(entry.findtext(_TAG + "name", ""))] = _decode(value, _text)
    for entry in element.iterfind(_TAG + "missingSet"):
        values[entry.findtext(_TAG + "path", "")] = _localized_fault(entry[-1])
    return _ref(element[0]), values


def _fault(detail: Element | None, message: str | None) -> Fault:
    if detail is None:
        return Fault("ServerFault", message or "")
    kind = detail.get(_XSI_TYPE) or detail.tag.rpartition("}")[2].removesuffix("Fault")
    details = {child.tag.rpartition("}")[2]: child.text or "" for child in detail}
    # A host's faults say little more than "an error occurred", and give the cause here.
    causes = (cause.text for cause in detail.iterfind(f"{_TAG}faultMessage/{_TAG}message"))
    parts = dict.fromkeys(filter(None, (message, *causes)))
    return Fault(kind.rpartition(":")[2], " ".join(parts), details)


def _localized_fault(element: Element) -> Fault:
    return _fault(element.find(_TAG + "fault"), element.findtext(_TAG + "localizedMessage"))


def _decode(element: Element, declared: Decoder) -> Any:
    name = element.get(_XSI_TYPE)
    return ((name and _named_decoder(name)) or declared)(element)


def _text(element: Element) -> str:
    return element.text or ""


def _ref(element: Element) -> Ref:
    return Ref(sys.intern(element.get("type", "")), element.text or "")


def _options(element: Element) -> dict[str, Any]:
    # A host has over a thousand, and a dict for each would take most of a job's memory.
    return {
        sys.intern(_text(option[0])): _decode(option[1], _text) if len(option) > 1 else None
        for option in element
    }


_BUILT_IN: dict[str, Decoder] = {
    "string": _text,
    "boolean": lambda element: element.text in ("true", "1"),
    "long": lambda element: Long(_text(element)),
    **dict.fromkeys(("int", "short", "byte"), lambda element: int(_text(element))),
    **dict.fromkeys(("float", "double"), lambda element: float(_text(element))),
    "ManagedObjectReference": _ref,
    "LocalizedMethodFault": _localized_fault,
    "ArrayOfOptionValue": _options,
}


@functools.cache
def _named_decoder(qualified: str) -> Decoder | None:
    """The decoder for an xsi:type, or None if the type is newer than pyvmomi."""
    name = qualified.rpartition(":")[2]
    if name in _BUILT_IN:
        return _BUILT_IN[name]
    if name.startswith("ArrayOf"):
        item_name = name.removeprefix("ArrayOf")
        item = _BUILT_IN.get(item_name.lower()) or _named_decoder(item_name) or _text
        return lambda element: [_decode(child, item) for child in element]
    try:
        return _decoder(_vmodl(name))
    except KeyError:
        return None


@functools.cache
def _decoder(kind: Any) -> Decoder:
    if issubclass(kind, Exception):
        return _localized_fault
    if issubclass(kind, schema().ManagedObject):
        return _ref
    if issubclass(kind, schema().DataObject):
        return functools.partial(_data_object, kind)
    return _BUILT_IN.get(schema().GetWsdlName(kind), _text)


@functools.cache
def _fields(kind: Any) -> dict[str, tuple[str, bool, Decoder]]:
    fields = {}
    for info in kind._GetPropertyList():
        many = issubclass(info.type, list)
        field = info.name, many, _decoder(info.type.Item if many else info.type)
        fields[_TAG + info.name] = fields[f"{{{_PBM}}}{info.name}"] = field
    return fields


def _data_object(kind: Any, element: Element) -> dict[str, Any]:
    fields = _fields(kind)
    data: dict[str, Any] = {"_type": kind._wsdlName}
    for child in element:
        if field := fields.get(child.tag):
            name, many, declared = field
            value = _decode(child, declared) if child.keys() else declared(child)
            if many:
                data.setdefault(name, []).append(value)
            else:
                data[name] = value
    return data


def plain(value: Any) -> Any:
    """A copy with nothing but dicts, lists, text, numbers and None: what Salt can return."""
    if isinstance(value, Mapping):
        return {key: plain(inner) for key, inner in value.items() if key != "_type"}
    if isinstance(value, Ref):
        return value.id
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return int(value) if isinstance(value, Long) else value

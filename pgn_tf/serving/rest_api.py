"""TensorFlow Serving's REST API, for the local server."""

import asyncio
import json
import re
import socket
import threading
from concurrent.futures import Executor
from typing import Any

from aiohttp import web
from google.protobuf.json_format import MessageToDict
from grpc import StatusCode
from tensorflow_serving.apis.get_model_metadata_pb2 import SignatureDefMap
from tensorflow_serving.apis.model_pb2 import ModelSpec

from pgn_tf.serving import rest_json
from pgn_tf.serving.dispatch import MOST_REQUEST_BYTES, Dispatch, Refusal, invalid, signature_of

TIMEOUT = 600  # seconds for one prediction
PATH = re.compile(
    r"/v1/models/(?P<name>[^/:]+)(/versions/(?P<version>\d{1,18})|/labels/(?P<label>[^/:]+))?(?P<action>:predict|/metadata|)",
    re.IGNORECASE,
)
HTTP_STATUS = {
    StatusCode.INVALID_ARGUMENT: 400,
    StatusCode.FAILED_PRECONDITION: 400,
    StatusCode.NOT_FOUND: 404,
    StatusCode.RESOURCE_EXHAUSTED: 429,
    StatusCode.DEADLINE_EXCEEDED: 504,
}


class RestApi:
    """Accepts connections on `listener` in a thread of its own, and answers them in `workers`."""

    def __init__(self, dispatch: Dispatch, listener: socket.socket, workers: Executor) -> None:
        self.dispatch, self.workers = dispatch, workers
        app = web.Application(client_max_size=MOST_REQUEST_BYTES)
        app.router.add_route("*", "/{path:.*}", self._handle)
        self._runner, self._loop = web.AppRunner(app, access_log=None, shutdown_timeout=1), asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(listener), self._loop).result()

    def close(self) -> None:
        if not self._loop.is_closed():
            asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    async def _start(self, listener: socket.socket) -> None:
        await self._runner.setup()
        await web.SockSite(self._runner, listener).start()

    async def _handle(self, request: web.Request) -> web.Response:
        too_large = web.json_response(
            {"error": f"The body is over the limit of {MOST_REQUEST_BYTES:,} bytes."}, status=413
        )
        if (request.content_length or 0) > MOST_REQUEST_BYTES:
            return too_large
        try:
            body = await request.read()
            reply = await self._loop.run_in_executor(self.workers, self._reply, request.method, request.path, body)
        except web.HTTPRequestEntityTooLarge:  # A chunked body does not announce its length.
            return too_large
        except Refusal as refusal:
            return web.json_response({"error": str(refusal)}, status=HTTP_STATUS.get(refusal.code, 500))
        return web.Response(body=reply, content_type="application/json")

    def _reply(self, method: str, path: str, body: bytes) -> bytes:
        parts = PATH.fullmatch(path)
        action = parts and (method, parts["action"].lower())
        if not parts or action not in [("POST", ":predict"), ("GET", "/metadata"), ("GET", "")]:
            raise invalid(f"Malformed request: {method} {path}")
        version = parts["version"] and {"value": int(parts["version"])}
        spec = ModelSpec(name=parts["name"], version=version, version_label=parts["label"])
        if method == "POST":
            reply = self._predict(spec, rest_json.parse_body(body))
        else:
            reply = self._metadata(spec) if parts["action"] else _as_json(self.dispatch.status(spec))
        return json.dumps(reply, ensure_ascii=False).encode()

    def _predict(self, spec: ModelSpec, document: dict[str, Any]) -> dict[str, Any]:
        (_, export), name = self.dispatch.find(spec), document.get("signature_name", "")
        inputs = rest_json.read_inputs(document, signature_of(export, name).inputs)
        return rest_json.write_outputs(
            self.dispatch.predict(export, name, inputs, (), TIMEOUT), "instances" in document
        )

    def _metadata(self, spec: ModelSpec) -> dict[str, Any]:
        version, export = self.dispatch.find(spec)
        return {
            "model_spec": _as_json(ModelSpec(name=spec.name, version={"value": version})),
            "metadata": {"signature_def": _as_json(SignatureDefMap(signature_def=export.signatures))},
        }


def _as_json(message: Any) -> dict[str, Any]:
    return MessageToDict(message, always_print_fields_with_no_presence=True, preserving_proto_field_name=True)

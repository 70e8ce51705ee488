import http.client
import json
from contextlib import closing


def call(address, path, body=None):
    """The status and the JSON of one REST call: a GET, or a POST of `body`."""
    with closing(http.client.HTTPConnection(address, timeout=120)) as connection:
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        connection.request("GET" if body is None else "POST", f"/v1/models/{path}", data)
        response = connection.getresponse()
        return response.status, json.loads(response.read())

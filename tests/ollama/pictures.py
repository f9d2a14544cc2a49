import base64
import io

from PIL import Image


def picture(kind="PNG", size=(8, 4), colour="red", mode="RGB", **options):
    out = io.BytesIO()
    Image.new(mode, size, colour).save(out, kind, **options)
    return out.getvalue()


def b64(raw):
    return base64.b64encode(raw).decode()


def opened(data):
    return Image.open(io.BytesIO(base64.b64decode(data, validate=True)))


def image_part(source, mime="image/png"):
    """`source` is an address, or bytes."""
    url = source if isinstance(source, str) else f"data:{mime};base64,{b64(source)}"
    return {"type": "image_url", "image_url": {"url": url}}


def show(app, *parts, model="eyes", text="Look", **fields):
    content = [*parts, {"type": "text", "text": text}]
    body = {"model": model, "messages": [{"role": "user", "content": content}], **fields}
    return app.http.post("/v1/chat/completions", json=body)

"""Images and documents on their way to a target."""

import base64

import pytest
from PIL import ExifTags, Image

from tests.ollama.pictures import b64, image_part, opened, picture, show
from tests.rig.upstream import Reply

PNG = picture()


@pytest.fixture(scope="module")
def host(start_fake_ollama_module):
    host = start_fake_ollama_module()
    host.add_model("eyes", ["completion", "tools", "vision"])
    return host


@pytest.fixture(scope="module")
def site(start_upstream_module):
    return start_upstream_module()


@pytest.fixture(scope="module")
def app(host, site, serve_module, config):
    settings = config(host, {"either": ["local/fake", "local/eyes"], "gpt": "cloud/gpt"})
    settings["providers"]["cloud"] = {"type": "openai", "base_url": f"{site.url}/v1", "profile": {"media_urls": True}}
    site.on("/v1/chat/completions", {"choices": [{"index": 0, "message": {"content": "ok"}, "finish_reason": "stop"}]})
    return serve_module(settings | {"media": {"allowed_hosts": f"127.0.0.1:{site.port}"}})


def sent_image(host):
    (image,) = host.last.json["messages"][-1]["images"]
    return image


def file_part(raw, mime):
    return {"type": "file", "file": {"filename": "notes", "file_data": f"data:{mime};base64,{b64(raw)}"}}


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
def test_ollama_gets_bare_base64(app, host, kind):
    reply = show(app, image_part(picture(kind)))
    assert (sent_image(host), reply.headers.get("x-tolka-notes")) == (b64(picture(kind)), None)


def test_loosely_written_base64_is_made_standard(app, host):
    jpeg = picture("JPEG")
    loose = base64.urlsafe_b64encode(jpeg).decode().rstrip("=")
    show(app, image_part(f"data:image/jpeg;base64,{loose[:76]}\n {loose[76:]}"))
    assert sent_image(host) == b64(jpeg)


def test_the_type_is_read_from_the_bytes(app, site):
    webp = picture("WEBP")
    app.ollama.chat("gpt", [{"role": "user", "content": "Look", "images": [webp]}])
    assert site.last.json["messages"][0]["content"][0] == image_part(webp, "image/webp")
    show(app, image_part(PNG, "image/jpeg"), model="gpt")
    assert site.last.json["messages"][0]["content"][0] == image_part(PNG)


@pytest.mark.parametrize(("kind", "options"), [("WEBP", {"lossless": True}), ("GIF", {}), ("BMP", {}), ("TIFF", {})])
def test_other_formats_become_png(app, host, kind, options):
    # The second time, the outcome is remembered.
    for _ in range(2):
        reply = show(app, image_part(picture(kind, **options), f"image/{kind.lower()}"))
        image = opened(sent_image(host))
        assert (image.format, image.size, image.getpixel((0, 0))) == ("PNG", (8, 4), (255, 0, 0))
        assert reply.headers["x-tolka-notes"] == "messages[].content[].image=emulated"


def test_a_photo_is_turned_upright(app, host):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    show(app, image_part(picture("JPEG", exif=exif)))
    image = opened(sent_image(host))
    assert (image.format, image.size) == ("JPEG", (4, 8))


def test_lost_frames_and_pixels_are_noted(app, host):
    frames = {"save_all": True, "append_images": [Image.new("RGB", (8192, 2), "blue")]}
    notes = show(app, image_part(picture("GIF", (8192, 2), **frames))).headers["x-tolka-notes"]
    assert ("frames=dropped" in notes, "size=changed" in notes) == (True, True)
    assert opened(sent_image(host)).size == (4096, 1)


@pytest.mark.parametrize(
    ("part", "complaint"),
    [
        (image_part(b"no image at all"), "damaged"),
        (image_part(picture(size=(99, 99))[:90]), "damaged"),
        (image_part(b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 1 1\n"), "none of PNG"),
        (image_part("data:image/png;base64,é"), "not base64"),
        (image_part(picture(size=(9000, 8000), mode="1", colour=0)), "million pixels"),
        (file_part(b"%PDF-1.7", "application/pdf"), "documents of the type application/pdf"),
        (file_part("é".encode("utf-16"), "text/plain"), "UTF-8"),
        ({"type": "input_audio", "input_audio": {"data": "AAAA", "format": "wav"}}, "sound"),
        ({"type": "file", "file": {"file_id": "file-1"}}, "file id"),
    ],
)
def test_what_the_model_cannot_read_never_reaches_it(app, host, part, complaint):
    before = len(host.received("/api/chat"))
    reply = show(app, part)
    assert (reply.status_code, complaint in reply.json()["error"]["message"]) == (400, True)
    assert len(host.received("/api/chat")) == before


def test_a_model_without_vision_refuses_or_gives_way_before_anything_is_fetched(app, site):
    reply = show(app, image_part(f"{site.url}/unwanted.png"), model="fake")
    assert (reply.status_code, "cannot take images" in reply.text, site.received("/unwanted.png")) == (400, True, [])
    assert show(app, image_part(PNG), model="either").headers["x-tolka-target"] == "local/eyes"


def test_a_text_document_is_written_into_the_prompt(app, host):
    show(app, file_part("\ufeffGrüße".encode(), "text/markdown"), model="fake")
    assert host.last.json["messages"][0]["content"] == "<document>\n<title>notes</title>\nGrüße\n</document>\n\nLook"


def test_a_screenshot_follows_all_the_results_of_its_turn(app, host):
    calls = [
        {"id": name, "type": "function", "function": {"name": name, "arguments": "{}"}} for name in ("shoot", "ls")
    ]
    history = [
        {"role": "user", "content": "Go"},
        {"role": "assistant", "tool_calls": calls},
        {"role": "tool", "tool_call_id": "shoot", "content": [image_part(PNG)]},
        {"role": "tool", "tool_call_id": "ls", "content": "a.txt"},
    ]
    app.openai.chat.completions.create(model="eyes", messages=history)
    first = host.last.json["messages"]
    assert [(each["role"], each.get("images")) for each in first[2:]] == [("tool", None)] * 2 + [("user", [b64(PNG)])]
    assert ("Attachment 1" in first[2]["content"], "Attachment 1, from the tool shoot" in first[4]["content"]) == (
        True,
        True,
    )
    later = [*history, {"role": "assistant", "content": "Red."}, {"role": "user", "content": "Sure?"}]
    app.openai.chat.completions.create(model="eyes", messages=later)
    assert host.last.json["messages"][:5] == first
    assert app.http.post("/v1/chat/completions", json={"model": "fake", "messages": history}).status_code == 400


def test_an_address_is_fetched_only_for_a_target_that_takes_bytes(app, host, site):
    site.on("/moved", Reply(status=302, headers={"location": "/red?sig=a%2Fb"}))
    site.on("/red", Reply(PNG, content_type="application/octet-stream"))
    part = image_part(f"{site.url}/moved")
    show(app, part, model="gpt")
    assert (site.last.json["messages"][0]["content"][0], site.received("/moved")) == (part, [])
    show(app, part)
    assert sent_image(host) == b64(PNG)
    (fetch,) = site.received("/red")
    assert (fetch.raw_path, fetch.headers.get("authorization")) == ("/red?sig=a%2Fb", None)


def test_a_page_in_the_place_of_an_image_is_refused(app, site):
    site.on("/login", Reply("<html>Sign in</html>", content_type="text/html"))
    assert "damaged" in show(app, image_part(f"{site.url}/login")).json()["error"]["message"]


def test_by_default_nothing_is_fetched_from_this_machine(host, upstream, serve, config):
    error = show(serve(config(host)), image_part(f"{upstream.url}/a.png?token=secret")).json()["error"]
    assert (error["code"], "secret" in error["message"], upstream.requests) == ("media_not_fetched", False, [])


def test_a_real_vision_model_survives_webp_and_stray_image_tags(start_ollama, serve, config):
    app = serve(config(start_ollama(("smolvlm",))))
    plain = show(app, model="smolvlm", text="What is [img-0]?", max_tokens=1)
    assert (plain.status_code, plain.headers["x-tolka-notes"]) == (200, "messages[].content=changed")
    webp = image_part(picture("WEBP", (64, 64), "blue"), "image/webp")
    seen = show(app, webp, model="smolvlm", text="What colour is this? [img-7]", max_tokens=8, temperature=0)
    assert "blue" in seen.json()["choices"][0]["message"]["content"].lower()


def test_an_image_that_comes_again_is_not_decoded_again(app, host):
    """Seventeen decodings of it would be more pixels than one request may have."""
    large = image_part(picture(size=(8000, 8000), mode="1", colour=0))
    assert show(app, *[large] * 17).status_code == 200
    assert len(host.last.json["messages"][0]["images"]) == 17

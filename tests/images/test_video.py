import io
import sys
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from retrieval.errors import ImageError, MissingExtraError
from retrieval.images import BadPart, Part, decode_part, load, read_parts
from retrieval.images.containers.keyframes import TimedFrame, select_keyframes
from retrieval.images.containers.reading import read_file
from tests.container_files import SIZE, shot, video
from tests.picture_files import difference, stored
from tests.scenes import scene

PICTURE = shot(1, 1)[0]
WIDE = np.hstack([scene(seed, SIZE).convert("L") for seed in range(4)])


def parts_of(data):
    return list(read_parts(load(data)))


def keyframe_times(greys, rate=6):
    frames = (TimedFrame(n, n / rate, (n + 1) / rate, np.ascontiguousarray(grey), None) for n, grey in enumerate(greys))
    return [key.time for key in select_keyframes(frames)]


@pytest.mark.parametrize(
    ("container", "codec", "start"),
    [
        ("mp4", "libx264", 0),
        ("matroska", "libx264", 7),
        ("mpegts", "libx264", 100),
        ("avi", "libx264", 0),
        ("avi", "mpeg4", 0),
        ("mpeg", "mpeg2video", 0),
        ("webm", "libvpx", 0),
        ("asf", "wmv2", 0),
    ],
)
def test_each_shot_gives_one_frame_with_its_time_and_that_is_found_again(container, codec, start):
    spans = [(0.5, 2.5), (2.5, 3), (3, 3.5), (3.5, 5)]
    frames = [0 * PICTURE] * 12
    for seed, (begin, end) in enumerate(spans):
        frames += shot(seed, round(24 * (end - begin)))
    held = load(
        video(frames, container, codec, start=start, g="40", sc_threshold="0" if "x" in codec else "1000000000")
    )
    parts = list(read_parts(held))
    assert len(parts) == len(spans)
    for seed, ((place, pixels), (begin, end)) in enumerate(zip(parts, spans, strict=True)):
        assert begin - 0.05 <= place.time < place.until <= end + 0.05 and place.until > end - 0.4
        assert difference(pixels.rgb, shot(seed, 1)[0]) < 10
        assert np.array_equal(decode_part(held, place).rgb, pixels.rgb)
    assert [part.place for part in read_parts(held, after=parts[1].place)] == [part.place for part in parts[2:]]


def test_no_frame_of_a_slide_show_is_skipped():
    frames = [shot(seed, 1)[0] for seed in range(6)]
    assert [part.place.time for part in parts_of(video(frames, rate=1, b_strategy="0", sc_threshold="0"))] == [
        *range(6)
    ]


def test_a_pan_is_covered_by_a_few_overlapping_frames():
    lefts = range(0, 960, 8)
    kept = [lefts[round(6 * time)] for time in keyframe_times(WIDE[:, left : left + 320] for left in lefts)]
    assert np.diff(kept).min() > 100 and np.diff([*kept, 960]).max() < 240


def test_a_zoom_is_covered():
    zooms = np.geomspace(1, 4, 60)
    greys = (cv2.warpAffine(WIDE, cv2.getRotationMatrix2D((160, 120), 0, zoom), SIZE) for zoom in zooms)
    assert 3 <= len(keyframe_times(greys)) <= 5


def test_a_still_camera_gives_one_frame_until_something_comes_into_view():
    random, greys = np.random.default_rng(0), []
    for number in range(300):
        grey = (WIDE[:, :320] * 0.8 + random.normal(20, 4, (240, 320))).clip(0, 255).astype(np.uint8)
        grey[200:220, number : number + 20] = 0
        if number >= 240:
            grey[:150, :160] = WIDE[:150, 640:800]
        greys.append(grey)
    assert keyframe_times(greys) == pytest.approx([0, 40], abs=1)


def test_a_fade_gives_a_frame_in_good_light():
    (time,) = keyframe_times((WIDE[:, :320] * min(1, number / 12)).astype(np.uint8) for number in range(30))
    assert time >= 1


def test_slides_that_differ_only_in_their_words_are_each_kept():
    random, greys = np.random.default_rng(0), []
    for _ in range(5):
        slide = np.full((720, 1280), 255, np.uint8)
        slide[:90] = 60
        for line in range(8):
            words = "".join(random.choice(list("abcdefghijklmnopqrstuvwxyz    "), 50))
            cv2.putText(slide, words, (80, 170 + 60 * line), cv2.FONT_HERSHEY_SIMPLEX, 1.1, 0, 2)
        greys += [slide] * 18
    assert keyframe_times(greys) == pytest.approx([0, 3, 6, 9, 12], abs=0.8)


def test_noise_gives_at_most_a_few_frames_a_second():
    greys = np.random.default_rng(0).integers(0, 256, (60, 72, 128), np.uint8)
    assert len(keyframe_times(greys, rate=30)) <= 7


@pytest.mark.parametrize(
    ("orientation", "degrees", "flip"), [(6, -90, False), (8, 90, False), (3, 180, False), (2, 0, True)]
)
def test_a_phones_video_is_turned_upright(orientation, degrees, flip):
    frames = [np.asarray(stored(PICTURE, orientation))] * 2
    (part,) = parts_of(video(frames, prepare=lambda stream: stream.set_display_rotation(degrees, hflip=flip)))
    assert difference(part.pixels.rgb, PICTURE) < 10


def test_pixels_come_out_square():
    def widen(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(4, 3)

    (part,) = parts_of(video([cv2.resize(PICTURE, (240, 240))] * 2, prepare=widen))
    assert (part.pixels.width, part.pixels.height) == SIZE and difference(part.pixels.rgb, PICTURE) < 13


def test_a_picture_between_bars_keeps_its_resolution():
    def working_width(frame):
        return parts_of(video([frame] * 2, preset="ultrafast"))[0].pixels.rgb.shape[1]

    full = cv2.resize(PICTURE, (1280, 720))
    barred = full.copy()
    barred[:, :400] = barred[:, -400:] = 0
    assert working_width(barred) > 1.3 * working_width(full)


def test_an_interlaced_frame_shows_one_moment():
    combed = cv2.cvtColor(WIDE[:, :320], cv2.COLOR_GRAY2RGB)
    combed[1::2] = WIDE[1::2, 20:340, None]
    (part,) = parts_of(video([combed] * 2, flags="+ildct+ilme", crf="10"))
    assert difference(part.pixels.rgb[..., 1], WIDE[:, :320]) < 6


def pq(light):
    power = (light * 203 / 10_000) ** 0.1593017578125
    return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375


def hlg(light):
    seen = (light * 203 / 1000) ** (1 / 1.2)
    return np.where(
        seen < 1 / 12, np.sqrt(3 * seen), 0.17883277 * np.log(np.maximum(12 * seen - 0.28466892, 1e-9)) + 0.55991073
    )


@pytest.mark.parametrize(("transfer", "curve"), [(1, None), (16, pq), (18, hlg)])
def test_ten_bit_and_hdr_video_looks_like_the_photo(transfer, curve):
    to_bt2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
    signal = curve((PICTURE / 255) ** 2.2 @ to_bt2020.T) if curve else PICTURE / 255
    frame = av.VideoFrame.from_ndarray((signal * 65535).astype(np.uint16), "rgb48le").reformat(format="yuv444p10le")

    def deepen(stream):
        stream.codec_context.pix_fmt = "yuv444p10le"
        stream.codec_context.color_trc, stream.codec_context.color_primaries = transfer, 9 if curve else 1

    (part,) = parts_of(video([frame], prepare=deepen, crf="10"))
    assert difference(part.pixels.rgb, PICTURE) < 9


@pytest.mark.parametrize("container", ["matroska", "avi"])
def test_of_a_video_cut_short_what_plays_is_read(container):
    data = video([frame for seed in range(4) for frame in shot(seed, 48)], container, "mpeg4")
    *parts, bad = parts_of(data[: len(data) * 2 // 3])
    assert [type(part) for part in parts] == [Part] * 3
    assert isinstance(bad, BadPart) and "cut short" in str(bad.error) and 4 < bad.place.time <= 6.1


def test_a_short_video_that_lacks_its_last_second_is_named():
    data = video(shot(1, 24) + shot(2, 24) + shot(3, 24), "matroska")
    assert "cut short" in str(parts_of(data[: len(data) * 2 // 3])[-1].error)


def test_a_video_without_its_index_is_refused():
    with pytest.raises(ImageError, match="video is damaged"):
        parts_of(video(shot(1, 12))[:-1200])


def test_a_playlist_leads_to_no_other_file(tmp_path):
    (tmp_path / "private.ts").write_bytes(video(shot(1, 3), "mpegts"))
    for text in "ffconcat version 1.0\nfile private.ts\n", f"#EXTM3U\n#EXTINF:1,\n{tmp_path}/private.ts\n":
        (tmp_path / "list.mp4").write_text(text)
        with pytest.raises(ImageError, match="not a video in a known format"):
            parts_of(tmp_path / "list.mp4")


def test_without_the_extra_its_name_is_given(monkeypatch):
    data = video(shot(1, 2))
    monkeypatch.setitem(sys.modules, "av", None)
    monkeypatch.delitem(sys.modules, "retrieval.images.containers.video", raising=False)
    with pytest.raises(MissingExtraError, match=r"retrieval\[video\]"):
        read_file(io.BytesIO(data), None, None)


def test_a_tag_that_is_not_utf_8_does_no_harm():
    data = video(shot(1, 6), "matroska", prepare=lambda stream: stream.metadata.update(title="Cafe au lait"))
    assert b"Cafe au lait" in data
    assert [type(part) for part in parts_of(data.replace(b"Cafe au lait", b"Caf\xe9 au lait"))] == [Part]

"""Videos, through PyAV."""

from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any

import av

from retrieval.errors import ImageError
from retrieval.images.containers.display import Display, grey_of
from retrieval.images.containers.keyframes import TimedFrame, select_keyframes
from retrieval.images.containers.scope import BadPart, Part, Parts, PartScope
from retrieval.images.formats.base import decoder_errors
from retrieval.images.limits import MAX_PIXELS, check_pixels
from retrieval.images.places import Place

SAMPLE_SECONDS = 0.16  # between the frames that are looked at: even with some skipped, no gap reaches 0.4 s
SKIPPABLE_SECONDS = 0.051  # a frame shown no longer than this is decoded only if others refer to it
DEBLOCKED_BELOW = 720  # rows; a larger frame is at least halved for its features, which hides its blocks as well
MAX_THREADS = 4  # each holds frames of its own
JUMP_SECONDS = 2.0  # time stamps that go back by more start a new recording; by less, frames are out of order
MISSING_SECONDS, MISSING_SHARE = 1.0, 0.15  # a video that lacks either of its stated duration is cut short
SEEK_MARGINS = (0, 2, 15)  # seconds before a wanted frame: in a file without an index, a seek can land late
_COVER = av.stream.Disposition.attached_pic


def read_video(file: IO[bytes], demuxer: str, scope: PartScope) -> Parts:
    with decoder_errors("video"), _open(file, demuxer) as container:
        streams = [stream for stream in container.streams.video if not stream.disposition & _COVER]
        if not streams:  # sound alone
            if not container.streams:
                raise ImageError("the video is damaged: it has no picture and no sound")
            return
        video = _Video(container, max(streams, key=_rank), scope)
        if scope.only is not None:
            yield from (video.part(frame) for frame in video.find(scope.only))
            return
        # Choosing starts again at the last keyframe, and so goes on as it would have.
        frames = video.frames() if scope.resumed_at is None else video.frames_from(scope.resumed_at)
        yield from (video.part(key) for key in select_keyframes(_sampled(frames)) if scope.wants(key.number))
        yield from video.faults()


def _open(file: IO[bytes], demuxer: str) -> Any:
    """With the demuxer named and no protocol allowed, nothing in a file can lead FFmpeg to another."""
    options = {"protocol_whitelist": "none", "max_pixels": str(MAX_PIXELS)}
    return av.open(file, "r", format=demuxer, options=options)


def _rank(stream: Any) -> int:
    return stream.codec_context.width * stream.codec_context.height if stream.codec_context else -1


def _sampled(frames: Iterator[TimedFrame]) -> Iterator[TimedFrame]:
    due = 0.0
    for frame in frames:
        if frame.time >= due:
            due = frame.time + SAMPLE_SECONDS
            frame.grey = grey_of(frame.content)
            yield frame


class _Video:
    """One stream. Its frames are numbered by their time in milliseconds."""

    def __init__(self, container: Any, stream: Any, scope: PartScope) -> None:
        codec = stream.codec_context
        if codec is None:
            raise ImageError("the video is in a codec that FFmpeg cannot decode")
        check_pixels(codec.width or 1, codec.height or 1)
        codec.options = {"max_pixels": str(MAX_PIXELS)}
        if scope.only is None and min(codec.width, codec.height) >= DEBLOCKED_BELOW:
            codec.options["skip_loop_filter"] = "all"
        codec.thread_type, codec.thread_count = "AUTO", min(scope.job.threads, MAX_THREADS)
        self._container, self._stream, self._scope = container, stream, scope
        self._start = (container.start_time or 0) / av.time_base
        self._duration = (container.duration or 0) / av.time_base
        if container.format.name == "avi":  # FFmpeg shortens the duration of one that is cut short, but not this count
            self._duration = max(self._duration, float(stream.frames * stream.time_base))
        self._frame_seconds = 1 / float(stream.guessed_rate or 25)
        self._display = Display(float(stream.sample_aspect_ratio or 1))
        self._reached = 0.0  # the end of the last packet, of any stream
        self._has_frames = False
        self._damaged_at: float | None = None

    def frames(self) -> Iterator[TimedFrame]:
        """From where the demuxer stands."""
        tick, offset, end = float(self._stream.time_base), -self._start, 0.0
        for frame in self._decode():
            time = end if frame.pts is None else frame.pts * tick + offset
            if time < end - JUMP_SECONDS and self._has_frames:
                offset, time = offset + end - time, end
            time, self._has_frames = max(time, 0.0), True
            end = time + (frame.duration * tick or self._frame_seconds)
            yield TimedFrame(round(1000 * time), time, end, None, frame)  # type: ignore[arg-type]

    def frames_from(self, number: int) -> Iterator[TimedFrame]:
        """From the frame with this number on."""
        for margin in (*SEEK_MARGINS, number / 1000 + 1):
            target = self._start + number / 1000 - margin
            with suppress(av.FFmpegError):
                self._container.seek(int(max(target, self._start - 1) / self._stream.time_base), stream=self._stream)
            frames = self.frames()
            if (first := next(frames, None)) and first.number <= number:
                break
        self._damaged_at = None  # decoding from the middle of a stream meets references to what lies before
        if first and first.number >= number:
            yield first
        yield from (frame for frame in frames if frame.number >= number)

    def find(self, number: int) -> list[TimedFrame]:
        frame = next(self.frames_from(number), None)
        return [frame] if frame else []

    def part(self, frame: TimedFrame) -> Part:
        place = self._scope.place_of(frame.number, time=frame.number / 1000, until=round(frame.until, 3))
        return Part(place, self._display.pixels(frame.content, self._scope.job))

    def faults(self) -> Parts:
        if not self._has_frames:
            raise ImageError("the video is damaged or cut short: none of its frames can be decoded")
        # Some containers count their duration from time zero, and not from their start.
        missing = self._duration - max(self._start, 0) - self._reached - self._frame_seconds
        if missing > min(MISSING_SECONDS, MISSING_SHARE * self._duration):
            time, reason = self._reached, f"cut short: it should last {Place(time=self._duration)}"
        elif self._damaged_at is not None:
            time, reason = self._damaged_at, "damaged: some frames cannot be decoded"
        else:
            return
        yield BadPart(self._scope.place._replace(time=round(time, 3)), ImageError(f"the video is {reason}"))

    def _decode(self) -> Iterator[Any]:
        """Every frame that plays, but those short ones that no other refers to: they are a third of the work."""
        codec, tick = self._stream.codec_context, float(self._stream.time_base)
        for packet in self._packets():
            if packet is not None:
                is_short = (packet.duration * tick or self._frame_seconds) <= SKIPPABLE_SECONDS
                codec.skip_frame = "NONREF" if is_short else "DEFAULT"
            try:
                yield from codec.decode(packet)
            except av.FFmpegError:
                self._note_damage()

    def _packets(self) -> Iterator[Any]:
        """The stream's packets, and then None, which drains the decoder."""
        ticks = [float(stream.time_base or 0) for stream in self._container.streams]
        wanted = self._stream.index
        try:
            for packet in self._container.demux():
                if not packet.size:
                    continue
                if packet.pts is not None:
                    end = (packet.pts + (packet.duration or 0)) * ticks[packet.stream_index] - self._start
                    self._reached = max(self._reached, end)
                self._scope.advance(self._reached / self._duration if self._duration else 0)
                if packet.stream_index == wanted:
                    yield packet
        except (av.FFmpegError, IndexError):  # IndexError: PyAV meets a stream that the header did not list
            self._note_damage()
        yield None

    def _note_damage(self) -> None:
        if self._damaged_at is None and self._has_frames:  # a broadcast recording starts in the middle of a stream
            self._damaged_at = self._reached

"""Captions videos with llama.cpp, on the same frames and prompt as `vidgraph caption` on a CPU.

    python llama_cpp_peer.py MODEL.gguf MMPROJ.gguf PROMPT VIDEO...

llama.cpp's chat handler would encode each frame twice, as a tile and as an overview. This encodes
only the overview, so that both sides do the same work. It imports nothing of vidgraph.
"""

import ctypes
import sys
from datetime import timedelta

import av
import llama_cpp
from llama_cpp import mtmd_cpp as mtmd

SIDE, MOST_TOKENS = 512, 120
AROUND = "<fake_token_around_image>"


def two_frames(video: str) -> tuple[list[bytes], float]:
    """Return the RGB frames in the middles of the video's halves, and its length in seconds."""
    with av.open(video) as file:
        count = sum(packet.size > 0 for packet in file.demux(video=0))
    with av.open(video) as file:
        chosen, frames = (count // 4, 3 * count // 4), []
        for number, frame in zip(range(chosen[-1] + 1), file.decode(video=0), strict=False):
            if number in chosen:
                frames.append(frame.to_ndarray(width=SIDE, height=SIDE, format="rgb24").tobytes())
        return frames, count / float(file.streams.video[0].average_rate or 25)


def check(status: int) -> None:
    if status:
        raise RuntimeError(f"llama.cpp failed with status {status}.")


class Peer:
    def __init__(self, model: str, projector: str) -> None:
        self.llama = llama_cpp.Llama(
            model, n_ctx=512, n_threads=1, n_threads_batch=1, flash_attn=True, verbose=False
        )
        options = mtmd.mtmd_context_params_default()
        options.use_gpu, options.n_threads, options.warmup = False, 1, False
        self.tower = mtmd.mtmd_init_from_file(projector.encode(), self.llama.model, options)

    def read_text(self, text: str) -> None:
        self.llama.eval(self.llama.tokenize(text.encode(), add_bos=False, special=True))

    def read_frame(self, pixels: bytes) -> None:
        data = (ctypes.c_uint8 * len(pixels)).from_buffer_copy(pixels)
        bitmap, chunks = mtmd.mtmd_bitmap_init(SIDE, SIDE, data), mtmd.mtmd_input_chunks_init()
        marker = mtmd.mtmd_default_marker()
        text = mtmd.mtmd_input_text(text=marker, text_len=len(marker), parse_special=True)
        bitmaps = (mtmd.mtmd_bitmap_p_ctypes * 1)(bitmap)
        check(mtmd.mtmd_tokenize(self.tower, chunks, ctypes.byref(text), bitmaps, 1))
        *_, overview = (
            chunk
            for number in range(mtmd.mtmd_input_chunks_size(chunks))
            if mtmd.mtmd_input_chunk_get_type(chunk := mtmd.mtmd_input_chunks_get(chunks, number))
            == mtmd.MTMD_INPUT_CHUNK_TYPE_IMAGE
        )
        llama, end = self.llama, llama_cpp.llama_pos()
        place = (llama.n_tokens, 0, llama.n_batch, False, ctypes.byref(end))
        check(mtmd.mtmd_helper_eval_chunk_single(self.tower, llama.ctx, overview, *place))
        llama.n_tokens = end.value
        mtmd.mtmd_input_chunks_free(chunks)
        mtmd.mtmd_bitmap_free(bitmap)

    def caption(self, video: str, prompt: str) -> str:
        frames, seconds = two_frames(video)
        self.llama.reset()
        text = (
            "<|im_start|>User: You are provided the following series of two frames from a "
            f"{timedelta(seconds=int(seconds))} [H:MM:SS] video.\n"
        )
        for share, frame in zip((0.25, 0.75), frames, strict=True):
            minute, second = divmod(int(share * seconds), 60)
            self.read_text(f"{text}\nFrame from {minute:02}:{second:02}:{AROUND}<global-img>")
            self.read_frame(frame)
            text = AROUND
        self.read_text(f"{text}\n\n{prompt}<end_of_utterance>\nAssistant:")
        said = b""
        for _ in range(MOST_TOKENS):
            token = self.llama.sample(temp=0.0)
            said += (piece := self.llama.detokenize([token]))
            if not piece or piece.endswith(b"."):  # A control token, or the sentence's end.
                break
            self.llama.eval([token])
        return said.decode(errors="replace").strip()


if __name__ == "__main__":
    model, projector, prompt, *videos = sys.argv[1:]
    peer = Peer(model, projector)
    for video in videos:
        print(peer.caption(video, prompt), flush=True)

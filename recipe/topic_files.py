"""The encoder of topic names and the general topics' vectors, which every model directory holds."""

from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from recipe.scores import read_general_topics
from regard._core.files import atomic_write_directory
from regard._inference import topics
from regard._inference.model_store import GENERAL_TOPICS_FILE
from regard._networks.transformer import load_encoder
from regard._training.onnx_regard import write_encoder_graph


def write_topic_files(encoder_name: str, output_directory: Path) -> None:
    with atomic_write_directory(output_directory) as staging_directory:
        encoder, tokenizer = load_encoder(encoder_name)
        write_encoder_graph(encoder, staging_directory / topics.ENCODER_FILE)
        tokenizer.save(staging_directory, topics.TOKENIZER_FILE)
        embed = topics.TopicEncoder(staging_directory).embed_texts
        vectors = {
            name: embed([name, *synonyms]).astype(np.float16)
            for name, synonyms in read_general_topics().items()
        }
        save_file(vectors, staging_directory / GENERAL_TOPICS_FILE)

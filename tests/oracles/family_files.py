"""Whole GGUF files from the headers in tests/data/families."""

import gguf


def completed(header, folder, random=None):
    """With seeded weights or zeros, and what llama.cpp needs in place of a vocabulary."""
    (folder / "padded").write_bytes(header.read_bytes() + bytes(30_000_000))
    reader = gguf.GGUFReader(folder / "padded")
    writer = gguf.GGUFWriter(folder / header.name, reader.fields["general.architecture"].contents())
    for key, field in reader.fields.items():
        if not key.startswith(("GGUF.", "general.architecture")) and "vocab_size" not in key:
            writer.add_key_value(key, field.contents(), *field.types)
    for tensor in reader.tensors:
        values = tensor.data
        if random is not None and values.ndim > 1:
            values = random.normal(0, values.shape[-1] ** -0.5, values.shape).astype(values.dtype)
        elif random is not None:
            values = random.uniform(0.5, 1, values.shape).astype(values.dtype)
        writer.add_tensor(tensor.name, values, raw_dtype=tensor.tensor_type)
        if tensor.name == "token_embd.weight":
            writer.add_vocab_size(int(tensor.shape[1]))
    writer.add_tokenizer_model("none")
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return folder / header.name

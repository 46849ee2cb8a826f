# Generated from the types of the protocol, by the command that writes the schemas.
# fmt: off
# ruff: noqa
ANALYZER = "ascii_folding lower_case max_token_length remove_stop_words stem".split()
AUDIT_OPS = "read_files query_version build_index".split()
INDEX_TYPES = "btree bitmap label_list ngram zonemap bloomfilter fm inverted ivf_flat json ivf_pq ivf_sq ivf_rq ivf_hnsw_sq rtree ivf_hnsw_flat ivf_hnsw_pq".split()

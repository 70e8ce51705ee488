"""Summarizes a partitioned Parquet dataset on Spark. Every worker needs pgn_tf, and the model at the same path.

usage: python summarize_spark.py MODEL INPUT OUTPUT    on this machine, with two workers
       spark-submit --master ... summarize_spark.py MODEL INPUT OUTPUT
"""

import os
import sys
from collections.abc import Iterable, Iterator

import pyarrow
from pyspark.sql import SparkSession
from pyspark.sql.types import StructType

import pgn_tf


def main(where: str, source: str, destination: str) -> None:
    model = pgn_tf.load(where)  # Spark sends it as its path, and each worker opens it once.

    def add_summaries(batches: Iterable[pyarrow.RecordBatch]) -> Iterator[pyarrow.RecordBatch]:
        for batch in batches:
            summaries = model.summarize(pyarrow.table(batch))
            yield batch.append_column("summary", pyarrow.array(summaries, pyarrow.string()))

    builder = SparkSession.builder
    if "PYSPARK_GATEWAY_PORT" not in os.environ:  # spark-submit sets this, and chooses the cluster itself.
        os.environ |= {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
        builder = builder.master("local[2]").config("spark.ui.enabled", False)
    with builder.getOrCreate() as spark:
        texts = spark.read.parquet(source)
        texts.mapInArrow(add_summaries, StructType(list(texts.schema)).add("summary", "string")).write.parquet(
            destination
        )


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])

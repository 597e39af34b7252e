"""The inner loop of k-NN fitness evaluation: tiled int16 dot products.

BLAS has no int16 products, which take half the time of float32 products. numba does not compile
loops to the required instruction, so `add_dot_products` emits portable LLVM vector operations.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

# With these sizes, the accumulators of one tile fit in the AVX2 registers.
QUERIES_PER_TILE = 6
POINTS_PER_TILE = 16

_INT32 = ir.IntType(32)
_SUM_VECTOR = ir.VectorType(_INT32, POINTS_PER_TILE)
_PAIR_VECTOR = ir.VectorType(ir.IntType(16), 2 * POINTS_PER_TILE)


@intrinsic
def add_dot_products(
    typing_context: Any,
    queries: Any,
    points: Any,
    run_ends: Any,
    toggled_masks: Any,
    output: Any,
    point_offset: Any,
) -> Any:
    """Add the dot products of a query tile and a point tile to `output`, for each mask.

    One running sum covers all feature pairs. At pair `run_ends[i]`, a run of the mask
    `toggled_masks[i]` starts or ends.

    Args:
        typing_context: Supplied by numba; callers omit it.
        queries: An int16 array of shape (feature_pair_count, QUERIES_PER_TILE, 2).
        points: An int16 array of shape (feature_pair_count, POINTS_PER_TILE, 2).
        run_ends: The exclusive end of each run, as an index of feature pairs.
        toggled_masks: The index of the mask whose membership changes at each of `run_ends`.
        output: An int32 array of shape (mask_count, QUERIES_PER_TILE, padded_point_count).
        point_offset: The index of the tile's first point on the last axis of `output`.
    """

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        queries, points, run_ends, toggled_masks, output = (
            context.make_array(array_type)(context, builder, value)
            for array_type, value in zip(signature.args[:5], arguments)
        )
        point_offset = arguments[5]
        index_type = run_ends.nitems.type
        point_count = cgutils.unpack_tuple(builder, output.shape)[2]

        def get_pointer(array: Any, index: Any, value_type: Any) -> Any:
            return builder.bitcast(builder.gep(array.data, [index]), value_type.as_pointer())

        accumulators = [
            cgutils.alloca_once_value(builder, _SUM_VECTOR(None)) for _ in range(QUERIES_PER_TILE)
        ]
        run_start = cgutils.alloca_once_value(builder, index_type(0))
        with cgutils.for_range(builder, run_ends.nitems) as run_loop:
            run_end = builder.load(get_pointer(run_ends, run_loop.index, index_type))
            mask_index = builder.load(get_pointer(toggled_masks, run_loop.index, index_type))
            with cgutils.for_range(builder, run_end, start=builder.load(run_start)) as pair_loop:
                offset = builder.mul(pair_loop.index, index_type(2 * POINTS_PER_TILE))
                point_pairs = builder.load(get_pointer(points, offset, _PAIR_VECTOR), align=2)
                for query_index, accumulator in enumerate(accumulators):
                    pair_offset = builder.mul(pair_loop.index, index_type(2 * QUERIES_PER_TILE))
                    offset = builder.add(pair_offset, index_type(2 * query_index))
                    query_pair = builder.load(get_pointer(queries, offset, _INT32), align=2)
                    query_pairs = _broadcast_pair(builder, query_pair)
                    running_sum = builder.load(accumulator)
                    dot_products = _emit_pair_dot_products(builder, query_pairs, point_pairs)
                    builder.store(builder.add(running_sum, dot_products), accumulator)
            builder.store(run_end, run_start)
            # Applying `output = running_sum - output` at both the start and the end of a run adds
            # the sum of that run to `output`.
            for query_index, accumulator in enumerate(accumulators):
                first_row_index = builder.mul(mask_index, index_type(QUERIES_PER_TILE))
                row_index = builder.add(first_row_index, index_type(query_index))
                offset = builder.add(builder.mul(row_index, point_count), point_offset)
                output_pointer = get_pointer(output, offset, _SUM_VECTOR)
                running_sum = builder.load(accumulator)
                difference = builder.sub(running_sum, builder.load(output_pointer, align=4))
                builder.store(difference, output_pointer, align=4)

    signature = types.void(queries, points, run_ends, toggled_masks, output, point_offset)
    return signature, generate_code


def _broadcast_pair(builder: Any, pair: Any) -> Any:
    """Emit a `_PAIR_VECTOR` that repeats `pair`, two int16 values packed in an int32."""
    vector = builder.insert_element(_SUM_VECTOR(None), pair, _INT32(0))
    return builder.bitcast(builder.shuffle_vector(vector, vector, _SUM_VECTOR(None)), _PAIR_VECTOR)


def _emit_pair_dot_products(builder: Any, left_pairs: Any, right_pairs: Any) -> Any:
    """Emit the int32 dot product of each pair in `left_pairs` with its pair in `right_pairs`.

    On x86, this compiles to one instruction, pmaddwd.
    """
    product_type = ir.VectorType(_INT32, 2 * POINTS_PER_TILE)
    products = builder.mul(
        builder.sext(left_pairs, product_type), builder.sext(right_pairs, product_type)
    )
    even_indices = _SUM_VECTOR(list(range(0, 2 * POINTS_PER_TILE, 2)))
    odd_indices = _SUM_VECTOR(list(range(1, 2 * POINTS_PER_TILE, 2)))
    return builder.add(
        builder.shuffle_vector(products, products, even_indices),
        builder.shuffle_vector(products, products, odd_indices),
    )

"""A custom function that saves a sparse factor, as graph networks write it."""

import wengert


class Product(wengert.autograd.Function):
    @staticmethod
    def forward(ctx, a, x):
        ctx.save_for_backward(a)
        return a @ x

    @staticmethod
    def backward(ctx, gradient):
        return None, ctx.saved_tensors[0].t() @ gradient

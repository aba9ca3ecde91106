"""The modules in which PyTorch defines names that wengert keeps in other files."""

from __future__ import annotations

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

_DISTRIBUTIONS = """
    bernoulli:Bernoulli beta:Beta binomial:Binomial categorical:Categorical cauchy:Cauchy chi2:Chi2
    dirichlet:Dirichlet exponential:Exponential fishersnedecor:FisherSnedecor gamma:Gamma
    geometric:Geometric gumbel:Gumbel half_cauchy:HalfCauchy half_normal:HalfNormal
    independent:Independent inverse_gamma:InverseGamma laplace:Laplace log_normal:LogNormal
    lowrank_multivariate_normal:LowRankMultivariateNormal mixture_same_family:MixtureSameFamily
    multinomial:Multinomial multivariate_normal:MultivariateNormal,Distribution
    negative_binomial:NegativeBinomial normal:Normal pareto:Pareto poisson:Poisson
    one_hot_categorical:OneHotCategorical,OneHotCategoricalStraightThrough
    relaxed_bernoulli:RelaxedBernoulli relaxed_categorical:RelaxedOneHotCategorical
    studentT:StudentT transformed_distribution:TransformedDistribution uniform:Uniform
    weibull:Weibull continuous_bernoulli:ContinuousBernoulli generalized_pareto:GeneralizedPareto
    kumaraswamy:Kumaraswamy lkj_cholesky:LKJCholesky logistic_normal:LogisticNormal
    von_mises:VonMises wishart:Wishart relaxed_bernoulli:LogitRelaxedBernoulli
    relaxed_categorical:ExpRelaxedCategorical
    multivariate_normal:_batch_mahalanobis,_batch_mv,_precision_to_scale_tril
"""

# For each package, `module:names`. The names are the package's own.
_PATHS = {
    "wengert": """
        functional:atleast_1d,atleast_2d,atleast_3d,block_diag,broadcast_shapes,broadcast_tensors
        functional:cartesian_prod,cdist,chain_matmul,einsum,istft,lu,meshgrid,norm,pca_lowrank
        functional:split,stft,svd_lowrank,tensordot,unique,unique_consecutive,unravel_index
        storage:TypedStorage,UntypedStorage
    """,
    "wengert.amp": """
        autocast_mode:autocast,custom_bwd,custom_fwd,is_autocast_available grad_scaler:GradScaler
    """,
    "wengert.autograd": "anomaly_mode:detect_anomaly,set_detect_anomaly variable:Variable",
    "wengert.cuda": """
        memory:empty_cache,max_memory_allocated,max_memory_reserved,memory_allocated
        memory:memory_reserved,reset_peak_memory_stats streams:Event,Stream
        random:get_rng_state_all,manual_seed,manual_seed_all,seed,seed_all,set_rng_state_all
    """,
    "wengert.cuda.amp": "autocast_mode:autocast,custom_bwd,custom_fwd grad_scaler:GradScaler",
    "wengert.distributions": _DISTRIBUTIONS,
    "wengert.nn.modules": """
        activation:MultiheadAttention channelshuffle:ChannelShuffle fold:Fold,Unfold
        container:ParameterDict,ParameterList linear:LazyLinear
        conv:LazyConv1d,LazyConv2d,LazyConv3d
        conv:LazyConvTranspose1d,LazyConvTranspose2d,LazyConvTranspose3d
        instancenorm:InstanceNorm1d,InstanceNorm2d,InstanceNorm3d
        instancenorm:LazyInstanceNorm1d,LazyInstanceNorm2d,LazyInstanceNorm3d
        batchnorm:LazyBatchNorm1d,LazyBatchNorm2d,LazyBatchNorm3d
        loss:CosineEmbeddingLoss,HingeEmbeddingLoss,MarginRankingLoss,MultiLabelMarginLoss
        loss:MultiLabelSoftMarginLoss,MultiMarginLoss,SoftMarginLoss,TripletMarginLoss
        loss:TripletMarginWithDistanceLoss pixelshuffle:PixelShuffle,PixelUnshuffle
        rnn:GRUCell,LSTMCell,RNNCell,RNNCellBase
    """,
    "wengert.multiprocessing": """
        spawn:ProcessContext,ProcessExitedException,ProcessRaisedException,spawn,start_processes
    """,
}


def new_module(path: str) -> ModuleType:
    """An empty module that `import` finds."""
    module = sys.modules[path] = ModuleType(path)
    module.__spec__, module.__path__ = ModuleSpec(path, None), []
    return module


def add_paths(package: str) -> None:
    """Make the modules listed for `package`, or add the names to those that it has loaded."""
    namespace = vars(sys.modules[package])
    for entry in _PATHS.get(package, "").split():
        name, _, members = entry.partition(":")
        module = sys.modules.get(f"{package}.{name}") or new_module(f"{package}.{name}")
        namespace.setdefault(name, module)
        vars(module).update({each: namespace[each] for each in members.split(",")})

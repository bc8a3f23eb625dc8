"""How the Methods name each model, and the works that they cite."""

# By built-in name or, for an estimator from another library, by import path.
MODEL_NAMES = {
    "lsr": "least-squares regression",
    "ridge": "ridge regression (Hoerl and Kennard, 1970)",
    "trace_norm": "least squares with a trace-norm penalty (Argyriou et al., 2008)",
    "group_lasso": "the group lasso over targets (Yuan and Lin, 2006)",
    "l21": "regression with an ℓ2,1 loss and penalty (Nie et al., 2010)",
    "lrr": "regression with an ℓ2,1 loss and a trace-norm penalty (compare Xu et al., 2017)",
    "rlrss": "a convex formulation of robust low-rank structured sparse regression"
    " (Xu et al., 2017)",
    "rsr": "ridge regression on features chosen by regularised self-representation"
    " (Zhu et al., 2015)",
    "kernel_ridge": "kernel ridge regression (Saunders et al., 1998)",
    "rfm": "a recursive feature machine (Radhakrishnan et al., 2024)",
    "gaussian_process": "Gaussian process regression with a Matérn 3/2 kernel and a length scale"
    " for each feature (Rasmussen and Williams, 2006)",
    "okl": "output kernel learning (Dinuzzo, 2013), as a trace norm in the kernel's space",
    "mmr": "multi-layer multi-target regression (Wang et al., 2018)",
    "jwmr": "ridge regression on features chosen by joint Wasserstein matrix regression, as"
    " reconstructed from its paper (Yan et al., 2019)",
    "sklearn.linear_model.ElasticNet": "the elastic net (Zou and Hastie, 2005)",
    "sklearn.linear_model.Lasso": "the lasso (Tibshirani, 1996)",
    "sklearn.ensemble.ExtraTreesRegressor": "extremely randomised trees (Geurts et al., 2006)",
    "sklearn.ensemble.RandomForestRegressor": "a random forest (Breiman, 2001)",
    "sklearn.ensemble.HistGradientBoostingRegressor": "gradient-boosted trees (Friedman, 2001)",
    "sklearn.cross_decomposition.PLSRegression": "partial least squares (Wold et al., 2001)",
    "sklearn.svm.SVR": "support vector regression (Smola and Schölkopf, 2004)",
}

REFERENCES = {
    "Akiba et al., 2019": "Akiba T, Sano S, Yanase T, Ohta T, Koyama M (2019). Optuna: a"
    " next-generation hyperparameter optimization framework. Proceedings of KDD, 2623–2631.",
    "Argyriou et al., 2008": "Argyriou A, Evgeniou T, Pontil M (2008). Convex multi-task feature"
    " learning. Machine Learning 73, 243–272.",
    "Bergstra et al., 2011": "Bergstra J, Bardenet R, Bengio Y, Kégl B (2011). Algorithms for"
    " hyper-parameter optimization. Advances in Neural Information Processing Systems 24.",
    "Breiman, 1996": "Breiman L (1996). Stacked regressions. Machine Learning 24, 49–64.",
    "Breiman, 2001": "Breiman L (2001). Random forests. Machine Learning 45, 5–32.",
    "Collins et al., 2024": "Collins GS, Moons KGM, Dhiman P, et al. (2024). TRIPOD+AI statement:"
    " updated guidance for reporting clinical prediction models that use regression or machine"
    " learning methods. BMJ 385, e078378.",
    "Dinuzzo, 2013": "Dinuzzo F (2013). Learning output kernels for multi-task problems."
    " Neurocomputing 118, 119–126.",
    "Fortin et al., 2018": "Fortin JP, Cullen N, Sheline YI, et al. (2018). Harmonization of"
    " cortical thickness measurements across scanners and sites. NeuroImage 167, 104–120.",
    "Freedman and Lane, 1983": "Freedman D, Lane D (1983). A nonstochastic interpretation of"
    " reported significance levels. Journal of Business & Economic Statistics 1, 292–298.",
    "Friedman, 2001": "Friedman JH (2001). Greedy function approximation: a gradient boosting"
    " machine. Annals of Statistics 29, 1189–1232.",
    "Geurts et al., 2006": "Geurts P, Ernst D, Wehenkel L (2006). Extremely randomized trees."
    " Machine Learning 63, 3–42.",
    "Haufe et al., 2014": "Haufe S, Meinecke F, Görgen K, et al. (2014). On the interpretation of"
    " weight vectors of linear models in multivariate neuroimaging. NeuroImage 87, 96–110.",
    "Hoerl and Kennard, 1970": "Hoerl AE, Kennard RW (1970). Ridge regression: biased estimation"
    " for nonorthogonal problems. Technometrics 12, 55–67.",
    "Johnson et al., 2007": "Johnson WE, Li C, Rabinovic A (2007). Adjusting batch effects in"
    " microarray expression data using empirical Bayes methods. Biostatistics 8, 118–127.",
    "Meinshausen and Bühlmann, 2010": "Meinshausen N, Bühlmann P (2010). Stability selection."
    " Journal of the Royal Statistical Society B 72, 417–473.",
    "Nie et al., 2010": "Nie F, Huang H, Cai X, Ding C (2010). Efficient and robust feature"
    " selection via joint ℓ2,1-norms minimization. Advances in Neural Information Processing"
    " Systems 23, 1813–1821.",
    "Pedregosa et al., 2011": "Pedregosa F, et al. (2011). Scikit-learn: machine learning in"
    " Python. Journal of Machine Learning Research 12, 2825–2830.",
    "Radhakrishnan et al., 2024": "Radhakrishnan A, Beaglehole D, Pandit P, Belkin M (2024)."
    " Mechanism for feature learning in neural networks and backpropagation-free machine learning"
    " models. Science 383, 1461–1467.",
    "Rasmussen and Williams, 2006": "Rasmussen CE, Williams CKI (2006). Gaussian Processes for"
    " Machine Learning. MIT Press.",
    "Saunders et al., 1998": "Saunders C, Gammerman A, Vovk V (1998). Ridge regression learning"
    " algorithm in dual variables. Proceedings of ICML, 515–521.",
    "Smola and Schölkopf, 2004": "Smola AJ, Schölkopf B (2004). A tutorial on support vector"
    " regression. Statistics and Computing 14, 199–222.",
    "Tibshirani, 1996": "Tibshirani R (1996). Regression shrinkage and selection via the lasso."
    " Journal of the Royal Statistical Society B 58, 267–288.",
    "Wang et al., 2018": "Wang X, Zhen X, Li Q, Shen D, Huang H (2018). Cognitive assessment"
    " prediction in Alzheimer's disease by multi-layer multi-target regression. Neuroinformatics"
    " 16, 285–294.",
    "Wold et al., 2001": "Wold S, Sjöström M, Eriksson L (2001). PLS-regression: a basic tool of"
    " chemometrics. Chemometrics and Intelligent Laboratory Systems 58, 109–130.",
    "Xu et al., 2017": "Xu J, Deng C, Gao X, Shen D, Huang H (2017). Predicting Alzheimer's disease"
    " cognitive assessment via robust low-rank structured sparse model. Proceedings of IJCAI,"
    " 3880–3886.",
    "Yan et al., 2019": "Yan J, Deng C, Luo L, et al. (2019). Identifying imaging markers for"
    " predicting cognitive assessments using Wasserstein distances based matrix regression."
    " Frontiers in Neuroscience 13, 668.",
    "Yuan and Lin, 2006": "Yuan M, Lin Y (2006). Model selection and estimation in regression with"
    " grouped variables. Journal of the Royal Statistical Society B 68, 49–67.",
    "Zhu et al., 2015": "Zhu P, Zuo W, Zhang L, Hu Q, Shiu SCK (2015). Unsupervised feature"
    " selection by regularized self-representation. Pattern Recognition 48, 438–446.",
    "Zou and Hastie, 2005": "Zou H, Hastie T (2005). Regularization and variable selection via the"
    " elastic net. Journal of the Royal Statistical Society B 67, 301–320.",
}


def cited_in(text: str) -> list[str]:
    """Return the references that `text` cites, with or without a comma, alphabetically."""
    plain = text.replace(",", "")
    return sorted(full for short, full in REFERENCES.items() if short.replace(",", "") in plain)

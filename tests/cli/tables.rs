//! Tables as solvers and spreadsheets write them.

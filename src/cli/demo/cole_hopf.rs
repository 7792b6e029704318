//! The exact solution of the demo's problem, by the Cole-Hopf transform.

use std::f64::consts::PI;

/// The initial heat field spans 100 e-folds, so the kernel must fall much further than that.
const REACH: f64 = 12.0;
const NODES_EACH_SIDE: i32 = 120;

/// Solves `u_t + u u_x = viscosity u_xx` from `u = -sin(pi x)`.
///
/// The solution is a ratio of two convolutions with the heat kernel. Their integrands are smooth
/// and decay like a Gaussian, so the trapezoidal rule converges geometrically.
pub fn solution(x: f64, t: f64, viscosity: f64) -> f64 {
    let width = (4.0 * viscosity * t).sqrt();
    let (mut moment, mut mass) = (0.0, 0.0);
    for node in -NODES_EACH_SIDE..=NODES_EACH_SIDE {
        let distance = REACH * f64::from(node) / f64::from(NODES_EACH_SIDE);
        let (sine, cosine) = (PI * (x - width * distance)).sin_cos();
        let weight = (-distance * distance - cosine / (2.0 * PI * viscosity)).exp();
        moment -= sine * weight;
        mass += weight;
    }
    moment / mass
}

#[cfg(test)]
mod tests {
    use super::*;

    const VISCOSITY: f64 = 0.01 / PI;

    #[test]
    fn meets_the_conditions_and_the_equation() {
        let u = |x, t| solution(x, t, VISCOSITY);
        assert!((u(0.3, 0.0) + (0.3 * PI).sin()).abs() < 1e-14);
        assert!(u(1.0, 0.7).abs() < 1e-12 && u(-1.0, 0.7).abs() < 1e-12);
        let h = 1e-5;
        for (x, t) in [(0.5, 0.2), (-0.03, 0.4), (0.004, 0.6), (0.9, 0.99)] {
            let u_t = (u(x, t + h) - u(x, t - h)) / (2.0 * h);
            let u_x = (u(x + h, t) - u(x - h, t)) / (2.0 * h);
            let u_xx = (u(x + h, t) - 2.0 * u(x, t) + u(x - h, t)) / (h * h);
            let residual = u_t + u(x, t) * u_x - VISCOSITY * u_xx;
            assert!(residual.abs() < 1e-3, "the residual at ({x}, {t}) is {residual}");
        }
    }
}

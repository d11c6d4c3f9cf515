//! Kubernetes' resource quantities: `100m`, `1.5Gi`.

/// The number that one stands for.
pub fn quantity(text: &str) -> Option<f64> {
    let binary = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].into_iter().zip(1..);
    let decimal = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"].into_iter().zip(-3..);
    let mut units = (binary.map(|(unit, power)| (unit, 1024f64.powi(power))))
        .chain(decimal.map(|(unit, power)| (unit, 1000f64.powi(power))));
    units.find_map(|(unit, scale)| {
        let number = text.strip_suffix(unit)?;
        // An exponent takes the place of a unit.
        let is_plain = unit.is_empty() || !number.contains(['e', 'E']);
        let number = number.parse::<f64>().ok().filter(|number| number.is_finite() && is_plain);
        Some(number? * scale)
    })
}

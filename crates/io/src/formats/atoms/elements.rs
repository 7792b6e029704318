//! The chemical elements.

/// By atomic number. `X` is the usual name of a ghost atom.
const SYMBOLS: &str = "X H He Li Be B C N O F Ne Na Mg Al Si P S Cl Ar K Ca Sc Ti V Cr Mn Fe Co Ni \
    Cu Zn Ga Ge As Se Br Kr Rb Sr Y Zr Nb Mo Tc Ru Rh Pd Ag Cd In Sn Sb Te I Xe Cs Ba La Ce Pr Nd \
    Pm Sm Eu Gd Tb Dy Ho Er Tm Yb Lu Hf Ta W Re Os Ir Pt Au Hg Tl Pb Bi Po At Rn Fr Ra Ac Th Pa U \
    Np Pu Am Cm Bk Cf Es Fm Md No Lr Rf Db Sg Bh Hs Mt Ds Rg Cn Nh Fl Mc Lv Ts Og";

/// One more than the largest atomic number.
pub const COUNT: usize = 119;

/// The symbol of an atomic number, or else the number as text.
pub fn symbol(number: f64) -> String {
    let known = SYMBOLS.split(' ').zip(0..).find(|&(_, other)| f64::from(other) == number);
    known.map_or_else(|| number.to_string(), |(symbol, _)| symbol.to_owned())
}

/// The atomic number of a symbol in any letter case.
pub fn atomic_number(symbol: &str) -> Option<usize> {
    SYMBOLS.split(' ').position(|other| other.eq_ignore_ascii_case(symbol))
}

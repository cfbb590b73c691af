//! The names under which GPUs are sold.

use crate::{Error, TargetId};

/// Target IDs, with sramecc as the product ships, and their products.
#[rustfmt::skip]
const PRODUCTS: &[(&str, &[&str])] = &[
    ("gfx803", &["MI6", "MI8", "R9 Fury", "R9 Fury X", "R9 Nano", "RX 460", "RX 470", "RX 480", "RX 550", "RX 560", "RX 570", "RX 580", "RX 590"]),
    ("gfx900", &["MI25", "RX Vega 56", "RX Vega 64", "Vega Frontier Edition", "WX 8200", "WX 9100"]),
    ("gfx906:sramecc+", &["MI50", "MI60"]),
    ("gfx906", &["VII"]),
    ("gfx908:sramecc+", &["MI100"]),
    ("gfx90a:sramecc+", &["MI210", "MI250", "MI250X"]),
    ("gfx942:sramecc+", &["MI300A", "MI300X", "MI308X", "MI325X"]),
    ("gfx950:sramecc+", &["MI350X", "MI355X"]),
    ("gfx1010", &["RX 5600", "RX 5600 XT", "RX 5600M", "RX 5700", "RX 5700 XT", "W5700"]),
    ("gfx1011", &["V520"]),
    ("gfx1012", &["RX 5300", "RX 5500", "RX 5500 XT", "RX 5500M", "W5500"]),
    ("gfx1030", &["RX 6800", "RX 6800 XT", "RX 6900 XT", "RX 6950 XT", "V620", "W6800"]),
    ("gfx1031", &["RX 6700", "RX 6700 XT", "RX 6700M", "RX 6750 XT", "RX 6800M", "RX 6850M XT"]),
    ("gfx1032", &["RX 6600", "RX 6600 XT", "RX 6600M", "RX 6650 XT", "RX 6700S", "RX 6800S", "W6600"]),
    ("gfx1033", &["Steam Deck"]),
    ("gfx1034", &["RX 6400", "RX 6500 XT", "RX 6500M", "W6400"]),
    ("gfx1035", &["660M", "680M"]),
    ("gfx1100", &["RX 7900 GRE", "RX 7900 XT", "RX 7900 XTX", "RX 7900M", "W7800", "W7900"]),
    ("gfx1101", &["RX 7700", "RX 7700 XT", "RX 7800 XT", "V710", "W7700"]),
    ("gfx1102", &["RX 7600", "RX 7600 XT", "RX 7600M XT", "RX 7600S", "RX 7700S", "W7500", "W7600"]),
    ("gfx1103", &["740M", "760M", "780M"]),
    ("gfx1150", &["880M", "890M", "Strix Point"]),
    ("gfx1151", &["8040S", "8050S", "8060S", "Strix Halo"]),
    ("gfx1152", &["860M", "Krackan Point"]),
    ("gfx1200", &["RX 9060", "RX 9060 XT"]),
    ("gfx1201", &["R9700", "RX 9070", "RX 9070 GRE", "RX 9070 XT"]),
];

/// Words of a full product name that tell no two products apart.
const BRAND_WORDS: [&str; 9] =
    ["amd", "radeon", "instinct", "pro", "ai", "rx", "graphics", "tm", "oam"];

/// `name` without brand words, spaces, punctuation and letter case.
fn key(name: &str) -> String {
    let name = name.to_ascii_lowercase();
    let words = name.split(|c: char| !c.is_ascii_alphanumeric());
    let key: String = words.filter(|word| !BRAND_WORDS.contains(word)).collect();
    key.trim_start_matches("rx").to_owned()
}

/// The target of a product, or of all the products whose names begin with `name` (`MI300`).
pub(crate) fn find(name: &str) -> Result<TargetId, Error> {
    let wanted = key(name);
    // `MI30` must not pass for `MI300X`: only letters may be left out.
    let completes = |product: &str| {
        key(product)
            .strip_prefix(&wanted)
            .is_some_and(|rest| rest.bytes().all(|b| b.is_ascii_alphabetic()))
    };
    let mut found: Vec<(&str, &str)> = PRODUCTS
        .iter()
        .flat_map(|&(target, products)| products.iter().map(move |&product| (target, product)))
        .filter(|(_, product)| !wanted.is_empty() && completes(product))
        .collect();
    if let Some(&exact) = found.iter().find(|(_, product)| key(product) == wanted) {
        found = vec![exact];
    }
    let &(target, _) = found.first().ok_or_else(|| Error::UnknownDevice(name.to_owned()))?;
    if found.iter().any(|(other, _)| *other != target) {
        let products: Vec<_> = found.iter().map(|(_, product)| *product).collect();
        return Err(Error::AmbiguousDevice {
            name: name.to_owned(),
            candidates: products.join(" or "),
        });
    }
    target.parse()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_product_finds_its_own_target() {
        for (target, products) in PRODUCTS {
            for product in *products {
                assert_eq!(find(product).unwrap().to_string(), *target, "{product}");
            }
        }
    }

    #[test]
    fn names_are_read_as_people_type_them() {
        for name in
            ["AMD Radeon RX 7900 XTX", "rx7900xtx", "7900 xtx", "Radeon(TM) PRO W7900", "RX 7900"]
        {
            assert_eq!(find(name).unwrap().processor.name, "gfx1100", "{name}");
        }
        assert_eq!(find("AMD Instinct MI300").unwrap().processor.name, "gfx942");
        assert!(matches!(find("MI30"), Err(Error::UnknownDevice(_))));
        assert!(matches!(find("Strix"), Err(Error::AmbiguousDevice { .. })));
    }
}

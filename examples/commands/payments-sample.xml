<?xml version="1.0" encoding="UTF-8"?>
<payments from="DE00123456780000000001" date="2026-03-02">
  <payment>
    <payee>Northwind Paper</payee>
    <iban>NL00BANK0000000002</iban>
    <amount>1250.00</amount>
    <currency>EUR</currency>
    <reference>Invoice 2041</reference>
  </payment>
  <payment>
    <payee>Harbour Freight Lines</payee>
    <iban>FR0000000000000000000000003</iban>
    <amount>87.50</amount>
    <currency>EUR</currency>
  </payment>
</payments>

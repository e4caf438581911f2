ýÉçL¸Zc¼LR0–-÷O³]
ço6×cÒOaXvI•»ö®Qq9ù”$u±ÅålRsEþ